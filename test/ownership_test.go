package test

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// These scenarios cover resources that share the cluster's name but do not belong to it.

// as starts a command with extra environment variables.
func (w *world) as(variables string, args ...string) *process {
	w.Helper()
	defer func(env []string) { w.Env = env }(w.Env)
	w.setenv(strings.Fields(variables)...)
	return w.start(args...)
}

func TestWhatOnlyHasTheNameIsKept(t *testing.T) {
	scenario(t, withBucket("team"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://team")
		w.record("api."+clusterName, "CNAME", "gateway.example")
		w.record("bastion."+clusterName, "A", "192.0.2.44")
		w.object("team", clusterName+"/team-notes.txt")
		volume := w.maker("", nil).volume()
		// Velero copies all of a volume's tags to the snapshot, including the tags of a recent run.
		copied := w.maker("", awscloud.OwnedTags(clusterName)).with("kubetest2-kops-run", "9", "kubetest2-kops-created", "29990101t000000z")
		backup := copied.with("velero.io/backup", "nightly", "CSIVolumeSnapshotName", "x").snapshotOf(volume)
		copied.snapshotOf(volume)
		w.check(w.Baseline(w.ctx))

		w.start(unbooted("--up", "--down", noDNS, "--cluster-name="+clusterName)...).expectCause("Up !Down", "delete-failed", `unknown file found`)
		w.expectClean()
		w.matches("sweep-before-up.json", w.artifact("sweep-before-up.json"),
			`(?s)"deleted": \[\],\s+"kept".*`+*backup+`.*team-notes.txt`, `api\.`+clusterName, `bastion\.`+clusterName, `velero.io/backup`)
		w.matches("sweep.json", w.artifact("sweep.json"), `(?s)"kept".*`+*backup+`.*team-notes.txt`)
		w.start(append(bareDown, "--cluster-name="+clusterName)...).passes()
		w.janitorDeletesAll()
		w.expectClean()
	})
}

func TestRecordsGoOnEvidenceWhenThereIsNoSpec(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.record("bastion."+clusterName, "A", "192.0.2.44")
		w.check(w.Baseline(w.ctx))
		m := w.maker(clusterName, staleTags(clusterName, "1")).network()
		recipes["instance"](m)
		instance := must(m.ec2.DescribeInstances(w.ctx, &ec2.DescribeInstancesInput{}))(w).Reservations[0].Instances[0]
		w.record("api."+clusterName, "A", emulated.PlaceholderIPv4)
		w.record("api.internal."+clusterName, "A", *instance.PrivateIpAddress)
		w.start(append(bareDown, "--cluster-name="+clusterName)...).expectPassed("Down")
	})
}

func TestClusterWithoutDNSNeedsNoRoute53(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.inject("throttle:route53:*")
		for _, args := range []string{noDNS, "--create-args=--node-count=1 --zones=" + region + "a"} {
			w.start(unbooted("--up", "--down", args, "--cluster-name="+clusterName)...).expectPassed("Up Down")
		}
		if slices.ContainsFunc(w.AWS.Calls(), func(call awsgate.Call) bool { return call.Service == "route53" }) {
			w.Error("Route 53 was called")
		}
	})
}

func TestDownSparesAHandMadeClusterThatTookOverItsRoles(t *testing.T) {
	scenario(t, withBucket("personal"), func(w *world) {
		w.start(unbooted("--up")...).passes()
		w.byHand(clusterName, "s3://personal", "eu-north-1a")
		theirs := slices.DeleteFunc(w.inventory(), func(r emulated.Resource) bool {
			return r.Region != "eu-north-1" && !strings.HasPrefix(r.ID, "masters.") && !strings.HasPrefix(r.ID, "nodes.") && r.Kind != "dns-record"
		})
		w.start(append(bareDown, "--sweep=report")...).fails().says(`kops was not run`)
		w.start(bareDown...).passes().says(`someone other than an e2e run`)
		w.expectIntact(theirs)
		w.expectCount("vpc", 1)
	})
}

// rendezvous blocks the first call that pick selects until a second one arrives, or until done is called.
func (w *world) rendezvous(pick func(awsgate.Call) bool) (done func()) {
	var mu sync.Mutex
	arrived, open := 0, make(chan struct{})
	done = sync.OnceFunc(func() { close(open) })
	w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
		if !pick(call) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if arrived++; arrived == 2 {
			done()
		}
		return open
	})
	return done
}

func TestTwoRunsTakeOneNameTogether(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ store, secondMachine, says string }{
		"one machine":    {"", "", `another run on this machine`},
		"a shared store": {"s3://team", "XDG_STATE_HOME=%s", `(another run is creating it|it belongs to a run of job-.|a running call is using it)`},
		"nothing shared": {"", "XDG_STATE_HOME=%s", `another run took it during this Up`},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, withBucket("team"), func(w *world) {
				w.setenv("KOPS_STATE_STORE="+c.store, "KOPS_DISCOVERY_STORE=")
				// Neither run writes its spec until the other has reached the same point or has ended.
				letGo := w.rendezvous(func(call awsgate.Call) bool {
					return call.Operation == "PutObject" && strings.Contains(call.Action, "/config") || call.Operation == "CreateBucket"
				})
				variables := []string{"JOB_NAME=job-a KUBECONFIG=a.config", "JOB_NAME=job-b KUBECONFIG=b.config " + strings.ReplaceAll(c.secondMachine, "%s", w.work)}
				call := func(i int, verb string) *process {
					return w.as(variables[i], unbooted(verb, noDNS, "--cluster-name=x.k8s.local", "--artifacts="+"ab"[i:i+1])...)
				}
				runs := []*process{call(0, "--up"), call(1, "--up")}
				select {
				case <-runs[0].done:
				case <-runs[1].done:
				}
				letGo()
				loser := slices.IndexFunc(runs, func(p *process) bool { return p.wait() != 0 })
				if loser < 0 {
					w.Fatal("both runs passed")
				}
				runs[loser].says(`Cause: The cluster name x.k8s.local is in use, and ` + c.says)
				runs[1-loser].passes()
				before := w.inventory()
				call(loser, "--down").fails().says(`refuses to delete x.k8s.local`)
				w.expectIntact(before, "vpc", "instance", "iam-role", "queue", "volume")
				w.expectCount("vpc", 1)
				call(1-loser, "--down").passes().says(`delete cluster: passed`)
				w.expectClean()
			})
		})
	}
}

func TestRunThatTakesTheNameDuringUpIsTheCause(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		// The API server never answers, and the time limit is far longer than a scenario may take.
		job := w.start(small("--up", "--down", noDNS, "--validation-wait=10h")...).await(`update cluster: passed`)
		rival := w.maker(localName, staleTags(localName, "rival-run"))
		vpc := rival.network().vpc
		job.expectCause("!Up Down", "name-taken", `tagged for run rival-run`)
		w.expectCount("instance", 0)
		must(rival.ec2.DescribeVpcs(w.ctx, &ec2.DescribeVpcsInput{VpcIds: []string{*vpc}}))(w)
	})
}

func TestLockOfAKilledRunIsRemoved(t *testing.T) {
	scenario(t, withBucket("team"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://team", "KOPS_DISCOVERY_STORE=")
		for _, cleanUp := range []func(){
			func() { w.briefUp("", unbooted("--up", "--down", noDNS)).reachesKops() },
			func() { w.start(unbooted("--down", noDNS)...).passes() },
			w.janitorDeletesAll,
		} {
			never := make(chan struct{})
			w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
				return map[bool]chan struct{}{true: never}[call.App == ""] // kops gets no answer.
			})
			job := w.start(append([]string{"kubetest2-kops"}, unbooted("--up", noDNS)[2:]...)...).await(`lock name: passed`)
			job.signal(syscall.SIGKILL).fails()
			w.AWS.Hold(nil)
			w.expectCount("object", 1)
			w.forgetRecords()
			cleanUp()
			w.expectClean()
		}
	})
}

func TestBuildsThatStartTogetherGetTheirOwnBuckets(t *testing.T) {
	scenario(t, noBoot(fault.KopsCrashesAtStart), func(w *world) {
		w.setenv("KOPS_DISCOVERY_STORE=")
		w.rendezvous(func(call awsgate.Call) bool { return call.Operation == "CreateBucket" })
		var runs []*process
		for _, id := range []string{"1", "2"} {
			runs = append(runs, w.as("JOB_NAME=job-"+id+" BUILD_ID=195312815023194521"+id, unbooted("--up", "--artifacts="+id, noDNS)...))
		}
		for _, run := range runs {
			run.reachesKops()
		}
		w.expectCount("bucket", 2)
	})
}
