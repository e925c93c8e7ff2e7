package test

import (
	"syscall"
	"testing"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// byHand makes a cluster with kops alone.
func (w *world) byHand(name, store, zone string) {
	w.Helper()
	w.start(toolCache.Kops(), "create", "cluster", "--yes", "--name="+name, "--state="+store, "--zones="+zone,
		"--kubernetes-version=1.34.3", "--dns=public", "--node-count=1").passes()
}

// withBucket returns a configuration with a bucket. Clusters write no DNS
// records in it, so the account does not change by itself.
func withBucket(name string) sandbox.Config {
	config := noBoot(fault.DNSNeverWritten)
	config.Buckets = []string{name}
	return config
}

func TestOtherClustersSurvive(t *testing.T) {
	scenario(t, withBucket("team"), func(w *world) {
		const name = "a.k8s.local"
		w.byHand("sub."+name, "s3://team", region+"a")
		w.byHand(name+".b."+sandbox.DefaultZone, "s3://team", region+"a")
		shared := w.maker("", nil).network()
		shared.gateway()
		w.check(w.Baseline(w.ctx))

		w.setenv("KOPS_STATE_STORE=s3://team")
		job := unbooted("--up", "--down", "--cluster-name="+name,
			"--create-args=--zones="+region+"a --node-count=1 --network-id="+*shared.vpc+" --subnets="+*shared.subnet+" --cloud-labels=team=blue")
		w.start(job...).expectPassed("Up Down").says(`kops would also delete .*a.k8s.local.b`)
		w.matches("cluster.yaml", w.artifact("cluster.yaml"), `team: blue`, `kubetest2-kops-run: `, `kubetest2-kops-expires: `, `prow.k8s.io/job: `+jobName)

		// No other name begins with this one, so kops does the deleting.
		w.start(append(job, "--cluster-name=b."+sandbox.DefaultZone)...).expectPassed("Up Down").says(`delete cluster: passed`)
	})
}

func TestHandMadeClusterSurvives(t *testing.T) {
	scenario(t, withBucket("personal"), func(w *world) {
		// No run would pick this region, and the job is not told of the store.
		w.byHand(clusterName, "s3://personal", "eu-north-1a")
		w.check(w.Baseline(w.ctx))
		w.start(unbooted("--up", "--down")...).expectCause("!Up Down", "name-taken", `no e2e run made it`)
		w.janitorDeletesAll()
		w.expectClean()

		w.setenv("KOPS_STATE_STORE=s3://personal")
		w.start(unbooted("--down", "--create-args=")...).passes()
		w.expectClean()
		w.start(unbooted("--down", "--create-args=", "--force", "--cluster-name="+clusterName)...).passes()
		if _, lost, _ := w.Changes(w.ctx); len(lost) < 40 {
			w.Errorf("a forced Down deleted only %v", lost)
		}
	})
}

func TestLateDownSparesTheNewRun(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"own stores": "", "a shared store": "s3://team"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, withBucket("team"), func(w *world) {
				w.setenv("KOPS_STATE_STORE="+store, "BUILD_ID=100")
				first := w.start(unbooted("--up", "--down", "--artifacts=first", "--test=exec", "--", "sh", "-c", "echo waiting; sleep 600")...).await(`(?m)^waiting`)

				w.setenv("JOB_NAME=another-job", "BUILD_ID=101")
				w.start(unbooted("--up", "--down", "--cluster-name="+clusterName, "--env=XDG_STATE_HOME="+w.work)...).expectCause("!Up Down", "name-taken", `has not expired`)

				// The next run is on another machine and in another region.
				w.setenv("JOB_NAME="+jobName, "BUILD_ID=102", "PROW_JOB_ID=abcd-2", "XDG_STATE_HOME="+w.work)
				w.start(unbooted("--up", "--create-args=--zones=us-west-2a --node-count=1 "+externalDNS)...).passes().says(`remove earlier run: passed`)
				w.expectCount("instance", 2)
				w.check(w.Baseline(w.ctx))
				first.signal(syscall.SIGTERM).fails()
				w.expectClean()
			})
		})
	}
}

// addNameCollisions gives another cluster a queue and a rule whose names begin with this cluster's name.
func (w *world) addNameCollisions(cluster string) {
	otherCluster := w.maker(cluster+"x", awscloud.OwnedTags(cluster+"x"))
	recipes["queue"](otherCluster)
	recipes["event-rule"](otherCluster)
	w.check(w.Baseline(w.ctx))
}

func TestKopsDoesNotDeleteUnchecked(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const name = "a.k8s.local"
		w.addNameCollisions(name)
		job := w.start(unbooted("--up", "--down", "--cluster-name="+name, "--create-args=--zones="+region+"a --node-count=1")...).await(`write record: passed`)
		w.AWS.Break(func(call awsgate.Call) bool {
			return call.App == awscloud.AppID && (call.Action == "ListQueues" || call.Action == "ListRules")
		})
		job.await(`delete cluster: (went on|passed)`).says(`cannot tell whether kops would also delete`)
		w.AWS.Break(nil)
		job.expectPassed("Up Down")
	})
}
