package owner

import (
	"maps"
	"strings"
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

func TestConflictReason(t *testing.T) {
	me := Requester{RunInfo: RunInfo{Run: "me", Job: "job", Pull: "1", Created: noon}, Recorded: "recorded"}
	run := func(name, job, pull string, age time.Duration) map[string]string {
		return RunInfo{Run: name, Job: job, Pull: pull, Created: noon.Add(-age), Expires: noon.Add(DefaultTTL - age)}.Tags()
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
		"of the same second":          {run("twin", "job", "1", 0), 0, true, "a newer run"},
		"the account's own":           {map[string]string{"group": "sig-cluster-lifecycle", "subproject": "kops", "managed-by": "Terraform"}, 100 * time.Hour, false, "managed-by"},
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
		if got := me.ConflictReason(c.tags, created, c.live); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if (Requester{RunInfo: RunInfo{Created: noon}}).ConflictReason(run("old", "", "", time.Hour), time.Time{}, true) == "" {
		t.Error("two laptops count as one job")
	}
}

func TestDownConflictReason(t *testing.T) {
	timed := noon.Format(RunTimeFormat) + "-abc"
	for _, c := range []struct {
		ours, ourJob, theirs, theirJob string
		deletes                        bool
	}{
		{"7-x", "job", "7-y", "job", true}, {"10-x", "job", "9-y", "job", true}, {"9-x", "job", "10-y", "job", false},
		{"b-x", "job", "a-y", "job", false}, {timed, "job", "9-y", "job", true}, {"7-x", "job", "7-y", "other", false},
		{timed, "", "1-y", "", true}, {timed, "", "1-y", "job", false},
	} {
		me := Requester{RunInfo: RunInfo{Run: c.ours, Job: c.ourJob, Created: noon}}
		tags := RunInfo{Run: c.theirs, Job: c.theirJob, Created: noon.Add(-time.Hour), Expires: noon.Add(time.Hour)}.Tags()
		if got := me.DownConflictReason(tags, time.Time{}, true); (got == "") != c.deletes {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	kept := RunInfo{Run: "1-y", Job: "job"}.Tags()
	if kept[KeepTag] = "true"; (Requester{RunInfo: RunInfo{Job: "job"}}).DownConflictReason(kept, noon, true) == "" {
		t.Error("a Down of another run takes a cluster that is tagged to be kept")
	}
	if (Requester{}).DownConflictReason(nil, noon, true) == "" {
		t.Error("a cluster that no e2e run made counts as the user's")
	}
}
