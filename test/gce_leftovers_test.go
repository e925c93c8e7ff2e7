package test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
)

func TestGCEMachinesWithUbuntuCanBeReached(t *testing.T) {
	gceScenario(t, sandbox.Config{}, func(w *world) {
		w.start(gceJob("--ssh-user=", "--up", "--down", "--test=exec", "--", "printenv", "KUBE_SSH_USER")...).expectPassed("Up Test Down").says(`(?m)^ubuntu$`)
		w.artifact("nodes-*/journal.log")
	})
}

func TestGCESSHUserIsAskedForAgain(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		early := w.write("early-kops", `#!/bin/sh
if [ "$1" = toolbox ] && mkdir "$HOME/asked" 2>/dev/null; then echo '{"instances": [{"name": "a"}]}'; else exec %s "$@"; fi
`, toolCache.Kops())
		w.start(gceUnbooted("--ssh-user=", "--up", "--kops-binary-path="+early, gceArgs+" --image=debian-cloud/debian-12", "--env-file=env")...).passes()
		w.start("cat", "env").passes().says(`KUBE_SSH_USER=admin`)
		w.start(gceUnbooted("--down", "--skip-dump")...).passes()
	})
}

func TestGCEOutageMattersOnlyInTheClustersRegion(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.Google.SetUnreachable("zones/europe-west1-b", "regions/us-west1")
		w.start(gceUnbooted("--up", "--down", "--skip-dump")...).expectPassed("Up Down").says(`europe-west1-b is unreachable`)
		w.expectClean()
		w.Google.SetUnreachable("zones/" + gceZone)
		w.start(gceUnbooted("--up")...).fails().says(`cannot tell what .*` + gceZone + ` is unreachable`)
	})
}

func TestGCEDownNamesWhatBlocksIt(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.start(gceUnbooted("--up")...).passes()
		m := w.gceMaker(localName)
		m.add("zones/"+gceZone+"/instances", &compute.Instance{
			Name: "debug", Description: "made by Kim", NetworkInterfaces: []*compute.NetworkInterface{{Network: m.network, Subnetwork: m.subnet}},
		})
		down := w.start(gceUnbooted("--down", "--skip-dump")...)
		if !down.endsWithin(2 * time.Minute) {
			w.Fatal("Down is still waiting")
		}
		down.fails().says(`the kept instance ` + gceZone + `/debug`)
		w.matches("sweep.json", w.artifact("sweep.json"), `made by Kim`)
		w.expectCount("gce-instances", 1)
	})
}

// leakedBucket is the bucket of another job's run in the leased project.
func (w *world) leakedBucket(name string, expires time.Time, keep string) {
	w.Helper()
	labels := owner.RunInfo{Run: "1", Created: expires.Add(-time.Hour), Expires: expires}.Tags()
	labels["kubetest2-kops-cluster"] = fmt.Sprintf("%x", sha256.Sum256([]byte("old.k8s.local")))[:32]
	labels[owner.KeepTag] = keep
	w.check(w.Google.AddBucket(w.ctx, google.LeasedProject, name, labels))
}

func TestGCELeasedProjectLosesItsExpiredBuckets(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		past := time.Now().Add(-time.Hour)
		w.leakedBucket("leased-state-kept", past, "true")
		w.leakedBucket("leased-state-live", time.Now().Add(time.Hour), "false")
		w.leakedBucket("leased-state-more", past, "false")
		w.putObject("leased-state-more", "old.k8s.local"+owner.LockSuffix, `{"run": "1", "expires": "2999-01-01T00:00:00Z"}`)
		w.leakedBucket("leased-state-else", past, "false")
		w.putObject("leased-state-else", "mine.k8s.local/config", "kind: Cluster")
		w.check(w.Google.AddBucket(w.ctx, google.LeasedProject, "leased-state-hand", nil))
		w.check(w.Baseline(w.ctx))
		w.leakedBucket("leased-state-gone", past, "false")
		w.putObject("leased-state-gone", "old.k8s.local/config", "kind: Cluster")
		w.leakedBucket("leased-staging-gone", past, "false")

		w.start(gceUnbooted("--gcp-project=", "--up", "--down", "--skip-dump")...).expectPassed("Up Down")
		w.expectClean()
	})
}

func TestGCETakenBucketNamesAreReplaced(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.setenv("BUILD_ID=7", "PROW_JOB_ID=abcd-1")
		w.check(w.Google.AddBucket(w.ctx, google.LeasedProject, "leased-state-abcd", nil))
		w.check(w.Google.AddBucket(w.ctx, google.LeasedProject, "leased-staging-abcd", nil))
		w.check(w.Baseline(w.ctx))

		w.start(gceUnbooted("--gcp-project=", "--build", "--kops-binary-path=", "--kops-root="+w.kopsCheckout(toolCache.Kops()))...).passes()
		withRules := 0
		for _, name := range strings.Fields(w.buckets()) {
			if w.Google.Lifecycle(name) != nil {
				withRules++
			}
		}
		if withRules != 1 {
			w.Errorf("%d of the buckets %s have a lifecycle rule", withRules, w.buckets())
		}
		w.start(gceUnbooted("--gcp-project=", "--up")...).passes()
		w.start(gceUnbooted("--gcp-project=", "--down", "--skip-dump")...).passes()
		w.expectClean()
	})
}
