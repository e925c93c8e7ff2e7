package test

import (
	"os"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// These scenarios check that Down passes only when the cluster is gone, and that no cluster drops out of sight.

// upUntilTheNetwork starts job-a's Up, and holds kops as it creates the VPC until letGo is called.
func (w *world) upUntilTheNetwork() (up *process, letGo func()) {
	w.Helper()
	var reached atomic.Bool
	open := make(chan struct{})
	w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
		if call.Operation != "CreateVpc" {
			return nil
		}
		reached.Store(true)
		return open
	})
	up = w.callAs(jobA, onShared("--up")).until("kops created the VPC", reached.Load)
	return up, func() { close(open) }
}

func TestDownDuringUpRefuses(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		up, letGo := w.upUntilTheNetwork()
		if w.start("kops-e2e", "down").wait() == 0 {
			w.Error("Down passed while Up was creating the cluster")
		}
		letGo()
		up.exits(0)
		w.start("kops-e2e", "down").exits(0)
		w.expectClean()
	})
}

func TestRunThatLostItsNameStaysInSight(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		up, letGo := w.upUntilTheNetwork()
		rival := w.maker(sharedName, staleTags(sharedName, "rival-run")).network()
		letGo()
		up.failsBy("name-taken")

		w.start("kops-e2e", "list").exits(0).says(regexp.QuoteMeta(sharedName))
		w.start("kops-e2e", "down", sharedName).wait()
		w.expectCount("instance", 0)
		w.expectCount("vpc", 1)
		w.expectIntact([]emulated.Resource{{Kind: "vpc", Region: region, ID: *rival.vpc}})
	})
}

func TestDownFindsItsClusterFromLittle(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.setenv("JOB_NAME=")
		w.callAs(alice, onShared("--up")).passes()
		try := w.trials()

		try("a record that does not say where it is", func(w *world) {
			w.editRecords(func(record map[string]any) {
				delete(record, "region")
				delete(record, "zones")
				delete(record, "stateStore")
			})
			w.start("kops-e2e", "down").exits(0)
			w.expectCount("instance", 0)
			w.expectClean()
		})
		try("an empty name in the cluster's shell", func(w *world) {
			down := shell.Join(onDefault("--down", "--cluster-name="))
			w.script(`eval "$(kops-e2e env)"; ` + down).exits(0)
			w.expectClean()
		})
	})
}

func TestDownRunsWhenTheTestCannot(t *testing.T) {
	gceScenario(t, sandbox.Config{}, func(w *world) {
		kops := w.write("kops", "%s", fakeKops)
		line := func(more ...string) []string {
			return otherCloud("gce", kops, append([]string{"--gcp-project=mine"}, more...)...)
		}
		w.subtest("the artifacts cannot be written", func(w *world) {
			w.callAs(jobA, line("--up")).passes()
			scratch("ro", artifactsDir)(w)
			w.callAs(jobA, line("--down", "--artifacts="+artifactsDir(w), "--test=exec", "--", "true")).exits(1)
			w.expectClean()
		})
		w.subtest("the tester has no such flag", func(w *world) {
			w.callAs(laterA, line("--up")).passes()
			w.callAs(laterA, line("--down", "--test=kops", "--", "--no-such-flag")).exits(1)
			w.expectClean()
		})
	})
}

func TestNameInUseOnAnotherCloud(t *testing.T) {
	scenario(t, withGoogle(t, noBoot()), func(w *world) {
		kops := w.write("kops", "%s", fakeKops)
		w.callAs(alice, onDefault("--up")).passes()
		cluster := w.added()

		w.callAs(alice, otherCloud("gce", kops, "--up", "--gcp-project=mine")).failsBy("name-taken")
		w.expectSame(cluster)
		w.start("kops-e2e", "list").exits(0).says(alicesName + ` +aws`)
		w.start("kops-e2e", "down").exits(0)
		w.expectClean()
	})
}

func TestNameInUseInAnotherAccount(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const otherAccount = "210987654321"
		w.check(w.Checkpoint(w.ctx))
		w.briefUp(alice, onDefault("--up")).fails()
		// What the run made is now in an account that the credentials do not reach.
		w.check(w.Restore(w.ctx))
		w.editRecords(func(record map[string]any) { record["account"] = otherAccount })

		w.briefUp(alice, onDefault("--up")).failsBy("name-taken")
		w.expectClean()
		w.matches("the record", string(must(os.ReadFile(w.recordPath(alicesName)))(w)), otherAccount)
	})
}

func TestNameInUseInAnotherProject(t *testing.T) {
	gceScenario(t, sandbox.Config{}, func(w *world) {
		kops := w.write("kops", "%s", fakeKops)
		w.callAs(alice, otherCloud("gce", kops, "--up", "--gcp-project=mine")).passes()
		cluster := w.added()

		w.callAs(alice, otherCloud("gce", kops, "--up", "--gcp-project=second")).failsBy("name-taken")
		w.expectSame(cluster)
		w.start("kops-e2e", "down").exits(0)
		w.expectClean()
	})
}

func TestUnreadableStoreLeavesNoMachineOnGCE(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.callAs(jobA, gceUnbooted("--up", gceArgs+" --node-count=1")).passes()
		allow := w.inject("deny:storage:objects.get")
		w.callAs(jobA, gceUnbooted("--down", "--skip-dump")).exits(1)
		w.expectCount("gce-instances", 0)

		allow()
		w.callAs(jobA, gceUnbooted("--down", "--skip-dump")).exits(0)
		w.expectClean()
	})
}

func TestLeaseLastsUntilTheBuildsLastClusterIsGone(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		inOwnBucket := func(id, name string, more ...string) {
			w.setenv("PROW_JOB_ID=" + id)
			w.call(append(more, "--cluster-name="+name)...).passes()
		}
		inOwnBucket("aaaa-1", "one.k8s.local", "--up")
		inOwnBucket("bbbb-1", "two.k8s.local", "--up")
		inOwnBucket("cccc-1", "three.k8s.local", "--up")
		inOwnBucket("dddd-1", "mistyped.k8s.local", "--down")
		inOwnBucket("aaaa-1", "one.k8s.local", "--down")
		w.expectProject("busy")

		// Without a name, Down means all that the build has left.
		w.call("--down").passes().says(`deleted the cluster two`, `deleted the cluster three`)
		w.expectProject("dirty")
		w.expectClean()
	})
}

func TestRecordOfALostLeaseCanBeRemoved(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--up").passes()
		w.loseLease()
		w.start("kops-e2e", "down").fails().says(`removing the record`).neverSays(`has not been deleted`)
		w.start("kops-e2e", "list").passes().says(`This machine has no clusters`)
		w.expectUntouched(stateBucket)
	})
}

func TestLeaseOutlastsAFailedUp(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		line := func(verb string) []string {
			return gceJob(verb, "--gcp-project=", gceArgs+" --node-count=1", "--skip-dump", "--validation-wait=1s")
		}
		w.callAs(jobA, line("--up")).fails()
		w.expectCount("gce-instances", 2)
		w.expectProject("busy")

		w.callAs(jobA, line("--down")).exits(0)
		w.expectClean()
		w.expectProject("dirty")
	})
}

func TestLeaseOwnerHasTheBuildOnlyFromUpToDown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		verbs []string
		owner string
	}{
		"Up and Down": {[]string{"--up", "--down"}, jobName + "-7-kubetest2"},
		// kOps' upgrade script renews the lease under this name between its calls.
		"Up alone": {[]string{"--up"}, jobName + "-kubetest2"},
	} {
		t.Run(name, func(t *testing.T) {
			leaseScenario(t, func(w *leaseWorld) {
				job := w.pausedAt("update cluster", c.verbs...)
				metric := must(w.http("GET", boskosURL+"/metric?type=gce-project", ""))(w.world)
				w.matches("Boskos' count", metric, `"owner":\{"`+c.owner+`":1\}`)
				w.check(os.WriteFile(w.home("resume"), nil, 0o644))
				job.passes()
			})
		})
	}
}
