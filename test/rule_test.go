package test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

// These scenarios are about which cluster a call may delete, change or test.

const (
	// alicesName is the default name of Alice's cluster.
	alicesName = "e2e-alice.k8s.local"
	forPull7   = " JOB_TYPE=presubmit PULL_NUMBER=7"
)

func TestHandMadeClusterGoesOnlyByForce(t *testing.T) {
	scenario(t, withBucket("personal"), func(w *world) {
		const name, store = "--cluster-name=" + alicesName, " KOPS_STATE_STORE=s3://personal"
		w.byHand(alicesName, "s3://personal", region+"a")
		cluster := w.added()
		try := w.trials()

		try("a name is not enough", func(w *world) {
			w.callAs(alice, onDefault("--down", name)).refusesToDelete(alicesName)
			w.expectSame(cluster)
		})
		try("a name and the store are not enough", func(w *world) {
			w.callAs(jobA+store, onDefault("--down", name)).refusesToDelete(alicesName)
			w.expectSame(cluster)
		})
		try("a login and the store are not enough", func(w *world) {
			w.callAs(alice+store, onDefault("--down")).exits(0)
			w.expectSame(cluster)
		})
		try("replace is not force", func(w *world) {
			w.briefUp(alice+store, onDefault("--up", "--replace")).failsBy("name-taken")
			w.expectSame(cluster)
		})
		try("force needs the name", func(w *world) {
			w.callAs(alice+store, onDefault("--down", "--force")).exits(2).says(`--cluster-name`)
			w.expectSame(cluster)
		})
		try("Down with force", func(w *world) {
			w.callAs(alice+store, onDefault("--down", "--force", name)).exits(0)
			w.expectClean()
		})
	})
}

func TestJobsClusterIsLeftByOtherCallers(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.callAs(jobA, onShared("--up")).passes()
		cluster := w.added()
		try := w.trials()

		try("another job on this machine", func(w *world) {
			w.callAs(jobB, onShared("--down")).refusesToDelete(sharedName).says(`job-a`)
			w.expectSame(cluster)
		})
		try("another pull request on this machine", func(w *world) {
			w.callAs(laterA+forPull7, onShared("--down")).refusesToDelete(sharedName)
			w.expectSame(cluster)
		})
		try("an earlier build on this machine", func(w *world) {
			w.callAs(earlierA, onShared("--down")).refusesToDelete(sharedName)
			w.expectSame(cluster)
		})
		try("a person on another machine", func(w *world) {
			w.callAs(w.elsewhere(alice), onShared("--down")).refusesToDelete(sharedName).says(`job-a`)
			w.expectSame(cluster)
		})
		try("a Down after an Up that was refused", func(w *world) {
			other := w.elsewhere(jobB)
			w.briefUp(other, onShared("--up", "--replace")).failsBy("name-taken")
			w.callAs(other, onShared("--down")).refusesToDelete(sharedName)
			w.expectSame(cluster)
		})
		try("a kept cluster", func(w *world) {
			w.start("kops-e2e", "extend", "--keep").passes()
			w.ShiftClock(13 * time.Hour)
			w.briefUp(w.elsewhere(laterA+underProw), onShared("--up", "--replace")).failsBy("name-taken")
			w.callAs(w.elsewhere(jobB), onShared("--down")).refusesToDelete(sharedName)
			w.janitorDeletes("--older-than=0s", "--force")
			w.expectSame(cluster)
		})
		try("a person on this machine may delete it", func(w *world) {
			w.callAs(alice, onShared("--down")).exits(0)
			w.expectClean()
		})
	})
}

func TestWhoMayDeleteAJobsCluster(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		cluster := w.oneMachine(w.tagsOfJobA())
		keep := func(w *world) {
			w.maker(sharedName, w.tagsOfJobA()).with("kubetest2-kops-keep", "true").volume()
		}
		try := w.trials()

		try("its own build, even if it is kept", func(w *world) {
			keep(w)
			w.callAs(jobA, onShared("--down")).exits(0)
			w.expectCount("instance", 0)
		})
		try("a later build", func(w *world) {
			w.callAs(laterA, onShared("--down")).exits(0)
			w.expectClean()
			// With no cluster to find, Down still passes.
			w.callAs(jobB, onShared("--down")).exits(0)
		})
		try("not a later build, if it is kept", func(w *world) {
			keep(w)
			kept := w.added()
			w.callAs(laterA, onShared("--down")).refusesToDelete(sharedName)
			w.expectSame(kept)
		})
		try("not an earlier build that starts late", func(w *world) {
			w.briefUp(earlierA+underProw, onShared("--up")).failsBy("name-taken")
			w.expectSame(cluster)
		})
		try("anyone, once it has expired", func(w *world) {
			w.ShiftClock(13 * time.Hour)
			w.callAs(jobB, onShared("--down")).exits(0)
			w.expectClean()
		})
		try("Up with force, even if it is kept", func(w *world) {
			keep(w)
			w.briefUp(jobB, onShared("--up", "--force")).exits(1)
			w.expectCount("instance", 0)
		})
	})
}

func TestUpstreamsClusterGoesOnceItHasExpired(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		cluster := w.oneMachine(map[string]string{
			ownedTag + sharedName: "owned",
			"group":               "sig-cluster-lifecycle",
			"subproject":          "kops",
			"prow.k8s.io/job":     "job-a",
		})
		w.callAs(jobB, onShared("--down")).refusesToDelete(sharedName).says(`job-a`)
		w.expectSame(cluster)

		w.ShiftClock(13 * time.Hour)
		w.callAs(jobB, onShared("--down")).exits(0)
		w.expectClean()
	})
}

func TestUpRemovesBareLeftovers(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.maker(sharedName, map[string]string{ownedTag + sharedName: "owned"}).network()
		w.briefUp(jobB, onShared("--up")).exits(1)
		w.expectCount("vpc", 0)
	})
}

func TestClusterMadeOutsideAJob(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		const name = "--cluster-name=" + alicesName
		w.callAs(alice, onDefault("--up")).passes()
		cluster := w.added()
		try := w.trials()

		try("the same login on another machine", func(w *world) {
			w.callAs(w.elsewhere(alice), onDefault("--down")).exits(0)
			w.expectSame(cluster)
		})
		try("the same login on another machine, after its Up was refused", func(w *world) {
			other := w.elsewhere(alice)
			w.briefUp(other, onDefault("--up")).failsBy("name-taken")
			w.callAs(other, bareDown).exits(0)
			w.expectSame(cluster)
		})
		try("a second Up that cannot ask", func(w *world) {
			w.briefUp(alice, onDefault("--up")).failsBy("name-taken")
			w.expectSame(cluster)
			// The refusal has not cost the first run its record.
			w.callAs(alice, onDefault("--down")).exits(0)
			w.expectClean()
		})
		try("a second Up with replace", func(w *world) {
			w.briefUp(alice, onDefault("--up", "--replace")).exits(1)
			w.expectCount("instance", 0)
		})
		try("a repeated Down", func(w *world) {
			w.callAs(alice, onDefault("--down", name)).passes()
			w.callAs(w.elsewhere("JOB_NAME= USER=bob"), onDefault("--up", name)).passes()
			ofBob := w.added()
			w.callAs(alice, onDefault("--down", name)).refusesToDelete(alicesName)
			w.callAs(alice, onDefault("--down")).exits(0)
			w.expectSame(ofBob)
		})
	})
}

func TestTestsAndUpgradesSpareTheCurrentContext(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{Buckets: []string{"personal"}}, func(w *world) {
		const prod = "prod.k8s.local"
		const name = "--cluster-name=" + prod
		w.setenv("KOPS_STATE_STORE=s3://personal")
		w.start(toolCache.Kops(), "create", "cluster", "--yes", "--name="+prod, "--zones="+region+"a",
			"--kubernetes-version=1.34.3", "--dns=none", "--node-count=1").passes()
		w.check(poll.For(w.ctx, 3*time.Minute, time.Second, func(context.Context) error {
			if w.start("kubectl", "get", "namespace", "default").wait() != 0 {
				return errors.New("the API server does not answer")
			}
			return nil
		}))
		const ran = `(?m)^the tester ran`
		test := func(more ...string) []string {
			return onDefault(append(more, "--test=exec", "--", "echo", "the tester", "ran")...)
		}

		w.subtest("no name and no record", func(w *world) {
			w.callAs(alice, test()).failsBy("cluster-not-selected").says(name).neverSays(ran)
		})
		w.subtest("no name, after a failed Up", func(w *world) {
			w.callAs(jobA, onDefault("--up", "--no-such-flag")).fails()
			w.callAs(jobA, test()).failsBy("cluster-not-selected").neverSays(ran)
		})
		w.subtest("a name, after a failed Up", func(w *world) {
			w.callAs(laterA, onDefault("--up", "--template-path=missing", name)).fails()
			w.callAs(laterA, test(name)).failsBy("cluster-not-selected").neverSays(ran)
		})
		w.subtest("a name is enough to test", func(w *world) {
			w.callAs(jobB, test(name)).exits(0).says(ran)
		})
		w.subtest("the tester by itself", func(w *world) {
			w.start("kubetest2-tester-kops", "--test-package-marker=stable.txt").exits(0)
		})

		// The cluster has this version already, so no machine is replaced.
		upgrade := onDefault(name, "--upgrade-kubernetes-version=1.34.3", "--skip-storage-migration", quickRoll)
		w.subtest("a name is not enough to upgrade", func(w *world) {
			w.callAs(jobB, upgrade).failsBy("cluster-not-selected")
		})
		w.subtest("Upgrade with force", func(w *world) {
			w.callAs(jobB, append(upgrade, "--force")).exits(0)
		})
	})
}

func TestClusterOfAFailedUpIsNotTested(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		// Up creates everything, and then fails at the gate that needs an API server.
		w.callAs(jobA, small(noDNS, "--up", "--skip-dump", "--validation-wait=1s")).fails()
		w.expectCount("instance", 2)
		test := w.callAs(jobA, onDefault("--test=exec", "--", "echo", "the tester", "ran"))
		test.failsBy("cluster-not-selected").neverSays(`(?m)^the tester ran`)
	})
}
