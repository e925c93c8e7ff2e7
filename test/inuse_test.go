package test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
)

// These scenarios are about clusters that are in use, extended or kept, and so are not abandoned.

// suppliedStore gives a run a store of the user's, so that the run has no bucket of its own.
const suppliedStore = " KOPS_STATE_STORE=s3://team KOPS_DISCOVERY_STORE="

// startTest starts a call whose tester runs until finishTest, and then exits with a code.
func (w *world) startTest(caller, code string, more ...string) *process {
	w.Helper()
	tester := "touch started; until [ -e finish ]; do sleep 0.1; done; exit " + code
	line := onShared(append(more, "--test=exec", "--", "sh", "-c", tester)...)
	return w.callAs(caller, line).awaitFile("started")
}

func (p *process) finishTest() *process {
	p.w.write("finish", "")
	return p
}

// expectLost checks that a call gives the loss of its cluster as its cause.
func (p *process) expectLost() {
	p.w.Helper()
	p.failsBy("cluster-lost")
	if p.fact("failure-class") == "test" {
		p.w.Error("the call blames the test")
	}
}

// awaitRenewal returns once a running call has renewed its mark of use by the cloud's present clock.
func (w *world) awaitRenewal() {
	w.Helper()
	from := len(w.AWS.Calls())
	err := poll.For(w.ctx, time.Minute, 100*time.Millisecond, func(context.Context) error {
		writes := 0
		for _, call := range w.AWS.Calls()[from:] {
			if call.Operation == "PutObject" && strings.Contains(call.Action, ".kubetest2-kops-lock") {
				writes++
			}
		}
		// The first write may hold a time that the call took before the clock moved.
		if writes < 2 {
			return errors.New("the running call does not renew its mark of use")
		}
		return nil
	})
	if err != nil {
		w.Error(err)
	}
}

// listedExpiry returns the expiry of this machine's only cluster.
func (w *world) listedExpiry() time.Time {
	w.Helper()
	var list struct{ Clusters []struct{ Expires time.Time } }
	w.check(json.Unmarshal([]byte(w.start("kops-e2e", "list", "-o", "json").passes().output()), &list))
	if len(list.Clusters) != 1 {
		w.Fatalf("the list has %d clusters, want one", len(list.Clusters))
	}
	return list.Clusters[0].Expires
}

// kopsOnShared runs kops by hand on the cluster sharedName.
func (w *world) kopsOnShared(store, args string) {
	w.Helper()
	w.script(toolCache.Kops() + " " + args + " --yes --name=" + sharedName + " --state=" + store).passes()
}

// rollByHand replaces every machine of a cluster that has no API server.
const rollByHand = "rolling-update cluster --cloudonly --force --control-plane-interval=1ms --node-interval=1ms"

func TestClusterDoesNotExpireUnderARunningCall(t *testing.T) {
	scenario(t, withBucket("team"), func(w *world) {
		w.callAs(jobA+suppliedStore, onShared("--up", "--cluster-ttl=1s")).passes()
		cluster := w.added()
		try := w.trials()
		upIsRefused := func(caller string) func(*world) {
			return func(w *world) {
				running := w.startTest(jobA, "0")
				w.briefUp(w.elsewhere(caller), onShared("--up")).failsBy("name-taken")
				w.expectSame(cluster)
				running.finishTest().exits(0)
			}
		}

		try("another job's Up", upIsRefused(jobB))
		try("another job's Down", func(w *world) {
			running := w.startTest(jobA, "0")
			w.callAs(w.elsewhere(jobB), onShared("--down")).refusesToDelete(sharedName)
			w.expectSame(cluster)
			running.finishTest().exits(0)
		})
		try("a later build outside Prow", upIsRefused(laterA))
		try("a later postsubmit, which Prow runs beside it", upIsRefused(laterA+underProw+" JOB_TYPE=postsubmit"))
		try("a test that has only the name", func(w *world) {
			running := w.startTest(alice+" XDG_STATE_HOME="+w.TempDir(), "0")
			w.janitorDeletes("--older-than=0s")
			w.expectSame(cluster)
			running.finishTest().exits(0)
		})
		try("after a Down that could delete nothing", func(w *world) {
			allow := w.inject("deny:ec2:*", "deny:autoscaling:*", "deny:sqs:*", "deny:events:*", "deny:elasticloadbalancing:*", "deny:iam:*", "deny:route53:*")
			w.callAs(jobA, onShared("--down")).exits(1)
			allow()
			w.callAs(jobA, onShared("--test=exec", "--", "true")).exits(0)
		})
		try("the janitor at 13 hours", func(w *world) {
			running := w.startTest(jobA, "0")
			w.ShiftClock(13 * time.Hour)
			w.awaitRenewal()
			w.janitorDeletes("--older-than=0s")
			w.janitorDeletes("--older-than=0s", "--force")
			w.expectSame(cluster)

			running.finishTest().exits(0)
			w.ShiftClock(14 * time.Hour)
			w.janitorDeletes()
			w.expectClean()
		})
	})
}

func TestOneCallKeepsItsClusterFromUpToDown(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		running := w.startTest(jobA, "0", "--up", "--down", "--cluster-ttl=1s")
		cluster := w.added()
		w.janitorDeletes("--older-than=0s")
		w.expectSame(cluster)
		running.finishTest().exits(0)
		w.expectClean()
	})
}

func TestLostClusterIsTheCause(t *testing.T) {
	scenario(t, withBucket("team"), func(w *world) {
		w.callAs(jobA+underProw+suppliedStore, onShared("--up")).passes()
		try := w.trials()

		try("a later build under Prow", func(w *world) {
			running := w.startTest(jobA+underProw, "1", "--down")
			w.callAs(w.elsewhere(laterA+underProw+suppliedStore), onShared("--up")).passes()
			replacement := w.added()
			running.finishTest().expectLost()
			w.expectSame(replacement)
		})
		try("the janitor, while the machine sleeps", func(w *world) {
			running := w.startTest(jobA, "1").signal(syscall.SIGSTOP)
			w.ShiftClock(13 * time.Hour)
			w.janitorDeletes("--older-than=0s")
			w.expectCount("instance", 0)
			running.signal(syscall.SIGCONT).finishTest().expectLost()
			w.expectClean()
		})
		try("kops-e2e down", func(w *world) {
			running := w.startTest(jobA, "1")
			w.start("kops-e2e", "down").passes()
			running.finishTest().expectLost()
			w.expectClean()
		})
		try("kops by hand", func(w *world) {
			running := w.startTest(jobA, "1")
			w.kopsOnShared("s3://team", "delete cluster")
			running.finishTest().expectLost()
		})
	})
}

func TestExtensionHoldsInASuppliedStore(t *testing.T) {
	long(t)
	scenario(t, withBucket("team"), func(w *world) {
		w.callAs(alice+suppliedStore, onShared("--up", "--cluster-ttl=1s")).passes()
		w.start("kops-e2e", "extend", "--by=48h").passes()
		cluster := w.added()
		try := w.trials()

		try("through an update and a roll", func(w *world) {
			w.kopsOnShared("s3://team", "update cluster")
			w.kopsOnShared("s3://team", rollByHand)
			w.ShiftClock(13 * time.Hour)
			w.janitorDeletes()
			w.briefUp(w.elsewhere(jobB), onShared("--up")).failsBy("name-taken")
			w.expectCount("autoscaling-group", 2)

			w.ShiftClock(49 * time.Hour)
			w.janitorDeletes()
			w.expectClean()
		})
		try("against older-than, unless it is forced", func(w *world) {
			w.janitorDeletes("--older-than=0s")
			w.ShiftClock(7 * time.Hour)
			w.janitorDeletes("--older-than=6h")
			w.janitorDeletes("--older-than=8h", "--force")
			w.expectSame(cluster)
			w.janitorDeletes("--older-than=6h", "--force")
			w.expectClean()
		})
		try("when two calls extend it at once", func(w *world) {
			before := w.listedExpiry()
			var writing atomic.Bool
			open := make(chan struct{})
			letGo := sync.OnceFunc(func() { close(open) })
			defer letGo()
			w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
				if !strings.HasPrefix(call.Operation, "Put") && !strings.HasPrefix(call.Operation, "Create") {
					return nil
				}
				writing.Store(true)
				return open
			})
			first := w.start("kops-e2e", "extend", "--by=10h").until("it wrote", writing.Load)
			second := w.start("kops-e2e", "extend", "--by=1h")
			// In this time the second call reads the old expiry, or begins to wait for the first.
			second.endsWithin(5 * time.Second)
			letGo()
			first.exits(0)
			second.exits(0)
			if added := w.listedExpiry().Sub(before); added != 11*time.Hour {
				w.Errorf("the calls added %s, want 11 hours", added)
			}
		})
	})
}

func TestExtensionSurvivesAnUpgrade(t *testing.T) {
	long(t)
	scenario(t, withOlderKubernetes(t, sandbox.Config{Buckets: []string{"team"}}), func(w *world) {
		const name = "--cluster-name=" + sharedName
		w.callAs(jobA+suppliedStore, small(name, oneWorker, "--up", "--kubernetes-version=1.33.4", "--cluster-ttl=1s")).passes()
		w.start("kops-e2e", "extend", "--by=48h").passes()
		w.callAs(jobA, upgradeJob(name, "--skip-storage-migration")).passes()

		w.ShiftClock(13 * time.Hour)
		w.janitorDeletes()
		w.briefUp(w.elsewhere(jobB), onShared("--up")).failsBy("name-taken")
		w.expectCount("autoscaling-group", 2)
	})
}

func TestKeepSurvivesARollOnGCE(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		line := gceUnbooted("--up", "--cluster-name="+sharedName, "--cluster-ttl=1s", gceArgs+" --node-count=1")
		w.callAs(alice+" KOPS_STATE_STORE=gs://users", line).passes()
		w.start("kops-e2e", "extend", "--keep").passes()
		w.kopsOnShared("gs://users", rollByHand)
		cluster := w.added()

		w.forgetRecords()
		w.ShiftClock(13 * time.Hour)
		w.gceJanitor("--older-than=0s", "--yes").exits(0)
		w.expectSame(cluster)
	})
}
