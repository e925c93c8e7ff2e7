package test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// onBothClouds runs a scenario on AWS and on GCE. Only the one on the cloud named short runs without -long.
func onBothClouds(t *testing.T, short string, faults []string, body func(w *world, job func(...string) []string)) {
	t.Parallel()
	config := func(t *testing.T) sandbox.Config {
		set := &fault.Set{}
		for _, spec := range faults {
			if err := set.Set(spec); err != nil {
				t.Fatal(err)
			}
		}
		return sandbox.Config{Faults: set}
	}
	t.Run("aws", func(t *testing.T) {
		long(t, short)
		scenario(t, config(t), func(w *world) { body(w, small) })
	})
	t.Run("gce", func(t *testing.T) {
		long(t, short)
		gceScenario(t, config(t), func(w *world) { body(w, gceJob) })
	})
}

// suiteThat runs only the suite's tests that misbehave in this way.
func suiteThat(misbehaves string, flags ...string) []string {
	return slices.Concat([]string{"--up", "--down", "--test=kops"}, flags, []string{"--", "--focus-regex=asked to", "--test-args=--misbehave=" + misbehaves})
}

// interval returns the first of a kind.
func (w *world) interval(kind timeline.Kind) timeline.Interval {
	w.Helper()
	file := must(timeline.Read(os.DirFS(w.artifactPath(""))))(w)
	i := slices.IndexFunc(file.Intervals, func(i timeline.Interval) bool { return i.Kind == kind })
	if i < 0 {
		w.Fatalf("the timeline has no %s:\n%s", kind, w.artifact(timeline.FileName))
	}
	return file.Intervals[i]
}

func TestTimelineOfANodeThatRecovers(t *testing.T) {
	onBothClouds(t, "aws", []string{"node-not-ready=6s@tests"}, func(w *world, job func(...string) []string) {
		p := w.start(job(suiteThat("depend")...)...)
		p.expectCause("Up !Test Down", "cluster-trouble", `^The failed test ran while node \S+ was not ready \(\d\d:\d\d:\d\d, [\d.]+s\): .*container runtime is down`)
		p.says(`timeline: node \S+ was not ready from `, `timeline: it is over: node `, `meanwhile, node \S+ was not ready`)
		w.expectMetadata("failure-class", "cluster")
		w.matches("its logs", w.artifact(w.interval(timeline.NodeNotReady).Logs+"/journal.log"), `Started kubelet`)
		w.matches("the report", w.artifact("report.html"), `Node not ready`, `Failed tests`, `Meanwhile, node`)
		w.expectClean()
	})
}

func TestTimelineOfAReclaimedMachine(t *testing.T) {
	onBothClouds(t, "gce", []string{"machine-reclaimed"}, func(w *world, job func(...string) []string) {
		w.start(job(suiteThat("depend")...)...).expectCause("Up !Test Down", "machine-reclaimed", `the cloud reclaimed the machine of node .*(Spot interruption|preempted)`)
		w.expectMetadata("failure-class", "cloud")
		reclaimed := w.interval(timeline.MachineReclaimed)
		w.matches("its logs", w.artifact("timeline/*/"+reclaimed.Subject+"/journal.log"), `Started kubelet`)
		w.expectClean()
	})
}

func TestTimelineOfACrashingCoreDNS(t *testing.T) {
	long(t)
	onBothClouds(t, "", []string{"pod-crash-loop@tests"}, func(w *world, job func(...string) []string) {
		w.start(job(suiteThat("depend")...)...).
			expectCause("Up !Test Down", "component-failed", `^Pod kube-system/coredns-\S+ exits`, `The failed test ran while container coredns of pod \S+ was restarting .*exit code 1`)
		w.interval(timeline.NoReplica)
		w.expectClean()
	})
}

func TestADeadAPIServerStopsTheTests(t *testing.T) {
	onBothClouds(t, "aws", []string{"api-down@tests"}, func(w *world, job func(...string) []string) {
		p := w.start(job("--up", "--down", "--max-test-outage=6s", "--test=exec", "--", "sh", "-c", "trap 'exit 0' TERM INT; kubectl create namespace test; sleep 3600 & wait")...)
		p.expectCause("Up !Test Down", "test-outage", `the API server had not answered for 6s`).neverSays(`check cluster`)
		w.artifact(w.interval(timeline.APIDown).Logs + "/kube-apiserver.log")
		w.matches("the dump's index", w.artifact("dump-index.json"), `"cluster-info",[^}]*the API server does not answer`)
		w.expectClean()
	})
}

// restartController does to the pod of kops-controller what a kubelet would after the kernel has killed it.
const restartController = `pod=$(kubectl -n kube-system get pods -l k8s-app=kops-controller -o name)
kubectl -n kube-system patch $pod --subresource=status --type=json \
  -p '[{"op": "add", "path": "/status/containerStatuses/0/lastState", "value": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "'$(date -u +%FT%TZ)'"}}}]'
sleep 3
`

func TestTimelineOfAnUnrelatedRestart(t *testing.T) {
	long(t)
	onBothClouds(t, "", nil, func(w *world, job func(...string) []string) {
		const failing = `echo "<testsuite timestamp='$start'><testcase name='adds' time='3'><failure message='1 + 1 is 3'/></testcase></testsuite>" >$ARTIFACTS/junit_01.xml`
		script := w.write("test.sh", "%s", "start=$(date -u +%FT%TZ)\n"+restartController+failing)
		p := w.start(job("--up", "--down", "--test=exec", "--", "sh", script)...).expectCause("Up !Test Down", "tests-failed")
		p.says(`meanwhile, container \S+ of pod kube-system/kops-controller-\S+ was restarting`)
		w.expectMetadata("failure-class", "test")
	})
}

func TestTimelineOfAPassingRun(t *testing.T) {
	onBothClouds(t, "gce", nil, func(w *world, job func(...string) []string) {
		w.start(job("--up", "--test=kops")...).passes().neverSays(`timeline:|Warning: while`)
		w.matches("the timeline", w.artifact(timeline.FileName), `"intervals": \[\]`)
		w.matches("the report", w.artifact("report.html"), `Nothing went wrong with it`)

		script := w.write("test.sh", "%s", restartController)
		w.start(job("--test=exec", "--", "sh", script)...).passes().says(`Warning: while the cluster was in use \(times in UTC\),\n  container .*: OOMKilled, exit code 137\n`)
		w.start(job("--skip-timeline", "--down", "--test=exec", "--", "sh", script)...).passes().neverSays(`timeline:`)
		if warning := w.metadata()["timeline-warning"]; strings.Count(warning, "OOMKilled") != 1 {
			w.Errorf("the warning is %q", warning)
		}
		w.expectClean()
	})
}

func TestUpFailsEarlyOnlyForAMachineThatItNeeds(t *testing.T) {
	scenario(t, with(fault.FeatureGateRemoved), func(w *world) {
		// This keeps Up waiting, although the cluster can do without the worker.
		w.Faults.Add(fault.PodImagePull, 0)
		p := w.startWithAPIServer(small("--up", "--validation-wait=20s", "--max-unready-nodes=1")...)
		p.fails().says(`is overdue, and its logs show this likely cause: kubelet refuses the feature gate`, `gave up after 20s`).neverSays(`can never join`)
	})
}
