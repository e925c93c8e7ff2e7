package owner

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"
)

var noon = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

// A cluster keeps these tags for its whole life, so every later release must be able to read them.
func TestReleasedTagsAreRead(t *testing.T) {
	tags := map[string]string{
		"group": "sig-cluster-lifecycle", "subproject": "kops", "kubetest2-kops-run": "7-abcdef", "kubetest2-kops-job": "job",
		"kubetest2-kops-pull": "12", "kubetest2-kops-buckets": "7", "kubetest2-kops-created": "20260801t120000z", "kubetest2-kops-expires": "20260802t000000z",
	}
	want := RunInfo{Run: "7-abcdef", Job: "job", Pull: "12", Buckets: "7", Created: noon, Expires: noon.Add(DefaultTTL)}
	if got, ok := Read(tags); !ok || got != want || !maps.Equal(want.Tags(), tags) {
		t.Errorf("read %+v, wrote %v", got, want.Tags())
	}
}

func TestStoreTagsNameTheStoreWithValidLabels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		store := make([]byte, random.IntN(200))
		for i := range store {
			store[i] = "abz09-_%./:+A \xff"[random.IntN(15)]
		}
		checkStoreTags(t, string(store))
	}
	// These are stored, and must not change.
	if got := Store(map[string]string{"kubetest2-kops-store1": "s3_3a_2f_", "kubetest2-kops-store2": "2fa_2eb"}); got != "s3://a.b" {
		t.Errorf("got %q", got)
	}
}

func FuzzStoreTags(f *testing.F) {
	f.Add("gs://my_bucket/a/b")
	f.Fuzz(func(t *testing.T, text string) {
		checkStoreTags(t, text)
		Store(map[string]string{storeTag + "1": text})
	})
}

var validLabel = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)

func checkStoreTags(t *testing.T, store string) {
	t.Helper()
	tags := StoreTags(store)
	if got := Store(tags); got != store {
		t.Errorf("%q comes back as %q", store, got)
	}
	for key, value := range tags {
		if !validLabel.MatchString(value) || !Reserved(key) {
			t.Errorf("%q gives the label %s=%s", store, key, value)
		}
	}
}
