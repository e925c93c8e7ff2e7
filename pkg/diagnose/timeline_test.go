package diagnose

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

var testsBegan = time.Date(2026, 8, 1, 14, 0, 0, 0, time.UTC)

func secondsIn(n int) time.Time { return testsBegan.Add(time.Duration(n) * time.Second) }

func ranFrom(start, end int) testresults.Test {
	return testresults.Test{Name: fmt.Sprint("test at ", start), Message: "it timed out", Start: secondsIn(start), Seconds: float64(end - start)}
}

func between(start, end int, i timeline.Interval) timeline.Interval {
	i.Start, i.End = secondsIn(start), secondsIn(end)
	return i
}

func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

const badGate = `E0801 14:02:00.000000 1 run.go:72] "command failed" err="failed to set feature gates from initial flags-based config: unrecognized feature gate: Frob"` + "\n"

func TestFailedTestsAndTheTimeline(t *testing.T) {
	type tests = []testresults.Test
	type intervals = []timeline.Interval
	node := between(130, 155, timeline.Interval{Kind: timeline.NodeNotReady, Subject: "x"})
	withLogs, minor, planned := node, node, node
	withLogs.Logs, minor.Minor, planned.Upgrade = "timeline/1/x", true, true
	reclaim := between(150, 160, timeline.Interval{Kind: timeline.MachineReclaimed, Subject: "x", Reason: "preempted"})
	outage := between(130, 900, timeline.Interval{Kind: timeline.APIDown})
	lostServer := between(129, 900, timeline.Interval{Kind: timeline.MachineReclaimed, Subject: "cp", ControlPlane: true})
	naming, untimed := ranFrom(120, 140), testresults.Test{Name: "untimed", Seconds: 900}
	naming.Message = "the pod on x did not start"
	stopped := []failure.Cause{{Rule: failure.TestOutage, Key: "10m0s"}}
	for name, c := range map[string]struct {
		failures, disruptive tests
		intervals            intervals
		causes               []failure.Cause
		want, says           string
	}{
		"all within": {
			failures: tests{ranFrom(100, 131), ranFrom(140, 141), ranFrom(150, 400)}, intervals: intervals{node},
			want: "cluster-trouble", says: "3 of 3 failed tests ran while node x was not ready (14:02:10, 25s).",
		},
		"just before it was noticed": {failures: tests{ranFrom(120, 129)}, intervals: intervals{node}, want: "cluster-trouble"},
		"before and after":           {failures: tests{ranFrom(100, 120), ranFrom(156, 200)}, intervals: intervals{node}, want: "tests-failed"},
		"most":                       {failures: tests{ranFrom(1, 2), ranFrom(140, 141), ranFrom(150, 151)}, intervals: intervals{node}, want: "cluster-trouble tests-failed"},
		"many nodes": {
			failures: tests{ranFrom(140, 141)}, intervals: intervals{node, between(150, 170, timeline.Interval{Kind: timeline.NodeNotReady, Subject: "y"})},
			want: "cluster-trouble", says: "The failed test ran while node x was not ready (14:02:10, 25s). The same happened to 1 more then.",
		},
		"only half":                {failures: tests{ranFrom(1, 2), ranFrom(140, 141)}, intervals: intervals{node}, want: "tests-failed cluster-trouble"},
		"no time":                  {failures: tests{untimed}, intervals: intervals{node}, want: "tests-failed cluster-trouble"},
		"minor":                    {failures: tests{ranFrom(120, 140)}, intervals: intervals{minor}, want: "tests-failed"},
		"minor and named":          {failures: tests{naming}, intervals: intervals{minor}, want: "cluster-trouble"},
		"of an upgrade":            {failures: tests{ranFrom(120, 140)}, intervals: intervals{planned}, want: "tests-failed"},
		"of a disruptive test":     {failures: tests{ranFrom(140, 150)}, disruptive: tests{ranFrom(100, 135)}, intervals: intervals{node}, want: "tests-failed"},
		"before a disruptive test": {failures: tests{ranFrom(140, 150)}, disruptive: tests{ranFrom(500, 600)}, intervals: intervals{node}, want: "cluster-trouble"},
		"reclaimed in a disruptive test": {
			failures: tests{ranFrom(140, 155)}, disruptive: tests{ranFrom(100, 155)}, intervals: intervals{node, reclaim},
			want: "machine-reclaimed", says: "The failed test ran while the cloud reclaimed the machine of node x (14:02:30, 10s): preempted.",
		},
		"reclaimed later":      {failures: tests{ranFrom(130, 135)}, intervals: intervals{node, reclaim}, want: "machine-reclaimed"},
		"a root in its logs":   {failures: tests{ranFrom(130, 135)}, intervals: intervals{withLogs}, want: "component-config"},
		"no report":            {intervals: intervals{node}, want: "unknown cluster-trouble"},
		"stopped":              {failures: tests{ranFrom(130, 135)}, intervals: intervals{outage}, causes: stopped, want: "test-outage tests-failed"},
		"stopped by a reclaim": {intervals: intervals{outage, lostServer}, causes: stopped, want: "machine-reclaimed"},
	} {
		results := &testresults.Summary{Counted: len(c.failures) > 0, Failures: c.failures, Disruptive: c.disruptive}
		verb := step.Span{Path: []string{step.TestVerb}, Start: testsBegan, End: secondsIn(1000), Result: step.Failed, Detail: "exit status 1", Causes: c.causes, Tests: results}
		findings := files{
			step.FileName:              asJSON(step.File{Format: step.FileFormat, Spans: []step.Span{verb}}),
			timeline.FileName:          asJSON(timeline.File{Format: timeline.FileFormat, Intervals: c.intervals}),
			"timeline/1/x/kubelet.log": badGate,
		}.diagnose(t).Findings
		var rules []string
		for _, f := range findings {
			rules = append(rules, f.Rule)
		}
		if got := strings.Join(slices.Compact(rules), " "); got != c.want || c.says != "" && findings[0].Summary != c.says {
			t.Errorf("%s: got %s, want %s: %q", name, got, c.want, summaries(findings))
		}
	}
}

func TestWhatCannotClearInABoot(t *testing.T) {
	const url = "https://dl.k8s.io/release/v1.35.0-alpha.1.404+abc/bin/linux/amd64/kubelet"
	nodeup := func(answers ...string) (round string) {
		var failed string
		for _, answer := range answers {
			failed = `unexpected response from "` + url + `": HTTP ` + answer + "\n"
			round += `W0801 14:02:00.000000 1 assetstore.go:251] error downloading url "` + url + `": ` + failed
		}
		return strings.Repeat(round+`W0801 14:02:00.000000 1 main.go:133] got error running nodeup (will retry in 30s): error adding asset "abc@`+url+`": `+failed, 3)
	}
	const (
		missing    = "== Downloading " + url + " using curl ==\ncurl: (22) The requested URL returned error: 404\n== Failed to download " + url + " using curl ==\n"
		slow       = "== Downloading " + url + " using curl ==\ncurl: (28) Connection timed out\n== Failed to download " + url + " using curl ==\n"
		endOfRound = "== All downloads failed; sleeping before retrying ==\n"
	)
	for _, c := range []struct {
		file, log string
		permanent bool
	}{
		{"kubelet.log", badGate, true},
		{"kops-configuration.log", nodeup("404 Not Found", "404 Not Found"), true},
		{"kops-configuration.log", nodeup("503 Service Unavailable"), false},
		{"kops-configuration.log", nodeup("503 Service Unavailable", "404 Not Found"), false},
		{"cloud-init-output.log", missing + missing + endOfRound, true},
		{"cloud-init-output.log", missing + missing, false},
		{"cloud-init-output.log", missing + slow + endOfRound, false},
	} {
		found, permanent := Boot(t.Context(), fstest.MapFS{"m/" + c.file: {Data: []byte(c.log)}}, "m", false)
		if found == nil || permanent != c.permanent {
			t.Errorf("%s gives %v and %+v", c.log, permanent, found)
		}
	}
}
