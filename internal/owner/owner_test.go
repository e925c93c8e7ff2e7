package owner

import (
	"maps"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

// Clusters carry these for as long as they live, so every release must read them.
func TestReleasedTagsAreRead(t *testing.T) {
	tags := map[string]string{
		"group": "sig-cluster-lifecycle", "subproject": "kops", "kubetest2-kops-run": "7-abcdef", "kubetest2-kops-job": "job",
		"kubetest2-kops-pull": "12", "kubetest2-kops-buckets": "7", "kubetest2-kops-created": "20260801t120000z", "kubetest2-kops-expires": "20260802t000000z",
	}
	want := Stamp{Run: "7-abcdef", Job: "job", Pull: "12", Buckets: "7", Created: noon, Expires: noon.Add(DefaultTTL)}
	if got, ok := Read(tags); !ok || got != want || !maps.Equal(want.Tags(), tags) {
		t.Errorf("read %+v, wrote %v", got, want.Tags())
	}
}

func TestObstacle(t *testing.T) {
	me := Claimant{Stamp: Stamp{Run: "me", Job: "job", Pull: "1", Created: noon}, Recorded: "recorded"}
	run := func(name, job, pull string, age time.Duration) map[string]string {
		return Stamp{Run: name, Job: job, Pull: pull, Created: noon.Add(-age), Expires: noon.Add(DefaultTTL - age)}.Tags()
	}
	upstream := func(job string) map[string]string {
		return map[string]string{"group": "sig-cluster-lifecycle", "subproject": "kops", UpstreamJobTag: job}
	}
	kept := run("old", "job", "1", time.Hour)
	kept[KeepTag] = ""
	for name, c := range map[string]struct {
		tags map[string]string
		age  time.Duration
		live bool
		want string
	}{
		"superseded":                  {run("old", "job", "1", time.Hour), 0, true, ""},
		"newer":                       {run("new", "job", "1", -time.Minute), 0, true, "a newer run"},
		"another pull request":        {run("old", "job", "2", time.Hour), 0, true, "has not expired"},
		"expired":                     {run("old", "other", "", 13*time.Hour), 0, true, ""},
		"in this machine's record":    {run("recorded", "other", "", time.Hour), 0, true, ""},
		"another job, just starting":  {run("old", "other", "", time.Minute), 0, false, "has not expired"},
		"another job's leftovers":     {run("old", "other", "", time.Hour), 0, false, ""},
		"kept":                        {kept, 0, false, KeepTag},
		"by hand":                     {nil, 100 * time.Hour, true, "no e2e run"},
		"bare leftovers":              {nil, 0, false, ""},
		"upstream's, of this job":     {upstream("job"), time.Hour, true, ""},
		"upstream's, of another":      {upstream("other"), time.Hour, true, "has not expired"},
		"upstream's, long since made": {upstream("other"), 13 * time.Hour, true, ""},
	} {
		var created time.Time
		if c.age > 0 {
			created = noon.Add(-c.age)
		}
		if got := me.Obstacle(c.tags, created, c.live); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if (Claimant{Stamp: Stamp{Created: noon}}).Obstacle(run("old", "", "", time.Hour), time.Time{}, true) == "" {
		t.Error("two laptops count as one job")
	}
}
