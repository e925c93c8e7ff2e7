package release

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const releases = "https://dl.k8s.io/release"

func TestMarkersAsPeopleSaveThem(t *testing.T) {
	const master = kopsStaging + "markers/master/latest-ci.txt"
	for _, c := range []struct{ marker, body, want string }{
		{stable, "\ufeff v1.34.1 \r\n", releases + "/v1.34.1"},
		{stable, "\xff\xfe1\x00.\x003\x004\x00.\x001\x00\r\x00\n\x00", releases + "/v1.34.1"},
		{"https://dl.k8s.io/ci/latest.txt", "1.35.0-alpha.0.28+3f823c0daa0021", "https://dl.k8s.io/ci/v1.35.0-alpha.0.28+3f823c0daa0021"},
		{master, "https://builds.example/kops/1.36.0+v1.35-3-gabc/\r\n", "https://builds.example/kops/1.36.0+v1.35-3-gabc"},
		{master, "1.36.0-alpha.1+abc\n", kopsStaging + "1.36.0-alpha.1+abc"},
		{master, "v1.35.1", kopsHome + "/1.35.1"},
		{"https://mine.example/kops/latest.txt", "1.35.1", "https://mine.example/kops/1.35.1"},
	} {
		n := newInternet(t)
		n.files[c.marker] = []byte(c.body)
		resolve := n.client("").Kubernetes
		if strings.Contains(c.marker, "kops") {
			resolve = n.client("").Kops
		}
		if got, err := resolve(t.Context(), Request{Spec: c.marker}); err != nil || got.BaseURL != c.want {
			t.Errorf("%q: got %+v, %v", c.body, got, err)
		}
	}
}

func TestRubbishIsNeverAVersion(t *testing.T) {
	for reason, body := range map[string][]byte{
		"holds no version": []byte(`<?xml version="1.0.0"?><Error><Code>NoSuchKey</Code></Error>`), "is empty": nil,
		"over the limit": append([]byte("v1.34.1"), bytes.Repeat([]byte(" "), 100<<20)...), `"v1.34.1/../../x"`: []byte("v1.34.1/../../x"),
		"names a local file": []byte("file:///tmp/v1.34.1"),
	} {
		n := newInternet(t)
		n.files[stable] = body
		_, err := n.client("").Kubernetes(t.Context(), Request{Spec: stable})
		expectError(t, err, reason)
	}
}

func TestEverySpellingOfAVersionReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.StringMatching(`1\.[1-9][0-9]?\.[0-9](-(alpha|rc)\.[0-9])?(\+[a-f0-9]{1,14})?`).Draw(t, "version")
		body := rapid.StringMatching(`\x{feff}?[ \t]*v?`).Draw(t, "before") + version + rapid.StringMatching(`[ \t\r\n]*`).Draw(t, "after")
		if got, err := parseMarker([]byte(body)); err != nil || got.Version != version {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func FuzzParseMarker(f *testing.F) {
	f.Add([]byte("v1.34.1\r\n"))
	f.Add([]byte("https://a.example/1.36.0+v1-2-gabc"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if value, err := parseMarker(body); err == nil && (!IsVersion(value.Version) || strings.ContainsAny(value.Version, "/ \n") || value.BaseURL != "" && CheckURL(value.BaseURL) != nil) {
			t.Errorf("accepted %+v", value)
		}
		if sum, err := parseChecksum(body, "name"); err == nil && len(sum) != 64 {
			t.Errorf("accepted the checksum %q", sum)
		}
	})
}

func TestFallbacksForTheVersionOfTheTests(t *testing.T) {
	const marker = "https://dl.k8s.io/ci/latest-1.34.txt"
	const ci = "https://dl.k8s.io/ci"
	n, cache := newInternet(t), t.TempDir()
	for _, version := range []string{"v1.34.1+named", "v1.34.1+pinned", "v1.34.1+marker", "v1.34.1+mirror", "v1.34.1+cluster", "v1.35.0+cluster"} {
		n.publish(ci, version)
	}
	n.publish(releases, "v1.34.9")
	n.files[marker], n.files[gcs+"k8s-release-dev/ci/latest-1.34.txt"] = []byte("v1.34.1+marker"), []byte("v1.34.1+mirror")
	n.files[releases+"/stable-1.34.txt"] = []byte("v1.34.9")
	request := TestRequest{Marker: marker, Version: "1.34.1+named", Cluster: reporting("v1.34.1+cluster"), Pinned: []Release{
		{Marker: stable, Version: "v1.0.0"},
		{Marker: "gs://k8s-release-dev/ci/latest-1.34.txt", Version: "v1.34.1+pinned", BaseURL: ci + "/v1.34.1+pinned"},
	}}
	for _, c := range []struct {
		takeAway func()
		want     string
		fallback bool
	}{
		{func() {}, "v1.34.1+named", false},
		{func() { request.Version = "" }, "v1.34.1+pinned", false},
		{func() { request.Pinned = nil }, "v1.34.1+marker", false},
		{func() { n.handlers[marker] = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) } }, "v1.34.1+mirror", false},
		{func() { delete(n.files, gcs+"k8s-release-dev/ci/latest-1.34.txt") }, "v1.34.1+cluster", true},
		{func() { request.Cluster = reporting("v1.35.0+cluster") }, "v1.34.1+mirror", true}, // The cached value wins over a cluster of another minor version.
		{func() { cache = t.TempDir() }, "v1.34.9", true},
	} {
		c.takeAway()
		tests, err := n.client(cache).FetchTests(t.Context(), request, t.TempDir())
		expectVersion(t, tests, err, c.want)
		if (tests.Release.Warning() != "") != c.fallback {
			t.Errorf("%s: the warning is %q", c.want, tests.Release.Warning())
		}
	}
	request.Version = "v1.34.7"
	_, err := n.client(cache).FetchTests(t.Context(), request, "")
	expectError(t, err, "v1.34.7/kubernetes-test", "404")
}

func TestAPinnedMarkerIsNotReadAgain(t *testing.T) {
	n := newInternet(t)
	n.publish(releases, "v1.34.1")
	n.files[stable] = []byte("v1.34.1")
	cluster, _ := n.client("").Kubernetes(t.Context(), Request{Spec: stable})
	n.files[stable] = []byte("v1.34.2")
	tests, err := n.client(t.TempDir()).FetchTests(t.Context(), TestRequest{Marker: stable, Pinned: []Release{cluster}}, "")
	if expectVersion(t, tests, err, "v1.34.1"); n.count(stable) != 1 {
		t.Errorf("the marker was read %d times", n.count(stable))
	}
}

func TestDeadHosts(t *testing.T) {
	n, cache := newInternet(t), t.TempDir()
	n.publish(releases, "v1.34.1")
	n.files[stable] = []byte("v1.34.1")
	if _, err := n.client(cache).FetchTests(t.Context(), TestRequest{Marker: stable}, ""); err != nil {
		t.Fatal(err)
	}
	n.dead = true
	tests, err := n.client(cache).FetchTests(t.Context(), TestRequest{Marker: stable}, t.TempDir())
	expectVersion(t, tests, err, "v1.34.1")

	// The version under test never falls back to another unless the request allows it.
	_, err = n.client(cache).Kubernetes(t.Context(), Request{Spec: stable})
	expectError(t, err, stable+": HTTP 503 Service Unavailable (6 tries)", "https://cdn.dl.k8s.io/release/stable.txt: HTTP 503")
	if failure, ok := errors.AsType[*Error](err); !ok || len(failure.Attempts) != 2 {
		t.Errorf("got %v", err)
	}
	if got, err := n.client(cache).Kubernetes(t.Context(), Request{Spec: stable, AllowFallback: true}); err != nil || !got.Fallback || got.Version != "v1.34.1" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRetiredBuckets(t *testing.T) {
	for old, want := range map[string]string{
		"gs://kubernetes-release/release/stable.txt":        stable,
		gcs + "kubernetes-release-dev/ci/latest.txt":        gcs + "k8s-release-dev/ci/latest.txt",
		gcs + "kops-ci/bin/latest-ci.txt":                   kopsStaging + "markers/master/latest-ci.txt",
		gcs + "kops-ci/markers/release-1.25/latest-ci.txt":  kopsStaging + "markers/release-1.25/latest-ci.txt",
		gcs + "kops-ci/bin/1.26.0+abc/linux/amd64/kops":     kopsStaging + "1.26.0+abc/linux/amd64/kops",
		gcs + "kubernetes-release-other/release/stable.txt": gcs + "kubernetes-release-other/release/stable.txt",
	} {
		if got := Current(old); got != want {
			t.Errorf("%s is now %s, want %s", old, got, want)
		}
	}
	n, frozen := newInternet(t), gcs+"kubernetes-release/release/stable.txt"
	n.files[frozen] = []byte("v1.31.0")
	if got, err := n.client("").Kubernetes(t.Context(), Request{Spec: frozen, AllowFallback: true}); err == nil {
		t.Errorf("the frozen marker gave %+v", got)
	}
}

func TestLocalMarkerThatHasNotMoved(t *testing.T) {
	dir := t.TempDir()
	marker, old := filepath.Join(dir, "latest.txt"), time.Now().AddDate(0, 0, -36)
	if err := errors.Join(os.WriteFile(marker, []byte("v1.34.1"), 0o644), os.Chtimes(marker, old, old)); err != nil {
		t.Fatal(err)
	}
	got, err := NewClient(Options{}).Kubernetes(t.Context(), Request{Spec: "file://" + marker})
	if err != nil || got.BaseURL != "file://"+dir+"/v1.34.1" || !strings.HasSuffix(got.Warning(), "has not moved for 5 weeks") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABuildThatIsGoneGivesWayToTheLastThatWorked(t *testing.T) {
	const marker = "https://builds.example/latest.txt"
	n := newInternet(t)
	c, working := n.client(t.TempDir()), Release{BaseURL: "https://builds.example/1.36.3+a"}
	n.put(marker, []byte(working.BaseURL))
	n.put(kopsURL(working), script("kops"))
	r, err := c.Kops(t.Context(), Request{Spec: marker})
	if err == nil {
		_, err = c.FetchKops(t.Context(), r, "")
	}
	if err != nil {
		t.Fatal(err)
	}
	n.put(marker, []byte("https://builds.example/1.36.3+b"))
	// The first iteration replaces the marker's value in the cache.
	for range 2 {
		if r, err := c.Kops(t.Context(), Request{Spec: marker, AllowFallback: true}); err != nil || r.BaseURL != working.BaseURL || !r.Fallback {
			t.Errorf("got %+v, %v", r, err)
		}
	}
	_, err = c.Kops(t.Context(), Request{Spec: marker, AllowFallback: true, NodeArch: "arm64"})
	expectError(t, err, "1.36.3+b/"+platform+"/kops: HTTP 404", "1.36.3+a/linux/arm64/nodeup: HTTP 404")
}

func TestTestsThatFollowAClusterStayInItsMinorVersion(t *testing.T) {
	n := newInternet(t)
	const latest = kubernetesHome + "/release/latest.txt"
	for marker, version := range map[string]string{latest: "v1.36.0", kubernetesHome + "/release/stable-1.33.txt": "v1.33.9", "unused": "v1.33.2"} {
		n.put(marker, []byte(version))
		n.publish(kubernetesHome+"/release", version)
	}
	fetch := func(cluster string) (Tests, error) {
		return n.client(t.TempDir()).FetchTests(t.Context(), TestRequest{Marker: latest, FollowCluster: true, Cluster: reporting(cluster)}, "")
	}
	tests, err := fetch("v1.33.2")
	expectVersion(t, tests, err, "v1.33.2")
	tests, err = fetch("v1.33.3-4+built")
	if expectVersion(t, tests, err, "v1.33.9"); !strings.Contains(tests.Release.Warning(), "stands in for the cluster's own version") {
		t.Errorf("the warning is %q", tests.Release.Warning())
	}
	_, err = fetch("v1.32.0")
	expectError(t, err, "v1.36.0 is not of the minor version 1.32")
}
