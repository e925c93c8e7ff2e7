package test

import (
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A smallCloud is Azure or DigitalOcean, which have the same promises and few calls.
type smallCloud struct {
	name, account, store, zone string
	// args make kops create each kind of resource that it can.
	args string
	// launches is the call that creates machines.
	launches string
}

const smallName = "small.k8s.local"

var (
	onAzure = smallCloud{name: "azure", account: azure.Subscription, store: sandbox.AzureStore, zone: "uksouth-1", launches: "virtualMachineScaleSets.put"}
	onOcean = smallCloud{
		name: "digitalocean", account: digitalocean.Team, store: sandbox.SpaceStore, zone: "nyc1", launches: "droplets.create",
		args: "--network-cidr=10.9.0.0/16",
	}
)

// scenario runs body where no API server starts, as a job in Prow.
func (c smallCloud) scenario(t *testing.T, body func(*world)) {
	t.Helper()
	config := c.config()
	config.Faults.Add(fault.APIDown, 0)
	scenario(t, config, func(w *world) {
		w.setenv("PROW_JOB_ID=1", "BUILD_ID=1", "KOPS_FEATURE_FLAGS=Azure")
		body(w)
	})
}

func (c smallCloud) config() sandbox.Config {
	config := with()
	config.Azure, config.NoAWS, config.DigitalOcean = c.name == onAzure.name, c.name == onAzure.name, c.name == onOcean.name
	return config
}

func onSmallClouds(t *testing.T, body func(smallCloud, *world)) {
	t.Parallel()
	for _, c := range []smallCloud{onAzure, onOcean} {
		t.Run(c.name, func(t *testing.T) { c.scenario(t, func(w *world) { body(c, w) }) })
	}
}

func (c smallCloud) job(more ...string) []string {
	own := []string{"--cloud-provider=" + c.name, "--cluster-name=" + smallName, "--skip-dump", "--create-args=" + c.createArgs()}
	return unbooted(append(own, more...)...)
}

func (c smallCloud) createArgs() string { return "--zones=" + c.zone + " --node-count=1 " + c.args }

// handMade has kops create a cluster, as a person would.
func (c smallCloud) handMade(w *world, name, store string, more ...string) {
	w.Helper()
	key := w.home(name)
	w.start("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", key).passes()
	w.start(slices.Concat([]string{
		toolCache.Kops(), "create", "cluster", "--yes", "--name=" + name, "--state=" + store, "--cloud=" + c.name, "--zones=" + c.zone,
		"--node-count=1", "--kubernetes-version=1.34.3", "--ssh-public-key=" + key + ".pub",
	}, more)...).passes()
}

func (c smallCloud) calls(w *world) []emulated.Call {
	if c.name == onAzure.name {
		return w.Azure.Calls()
	}
	return w.DigitalOcean.Calls()
}

// loseState deletes the cluster's folder and its lock.
func (c smallCloud) loseState(w *world) {
	if c.name == onAzure.name {
		w.Azure.DeleteBlobs(c.store + "/" + smallName)
		w.Azure.DeleteBlobs(c.store + "/_" + smallName)
		return
	}
	bucket := awscloud.Bucket{Client: s3.NewFromConfig(moto.Config("us-east-1")), Name: path.Base(c.store)}
	w.check(bucket.Delete(w.ctx, must(bucket.List(w.ctx, smallName))(w)...))
}

// startUntilLaunch starts a job, and returns while kops is held up in creating the machines.
func (c smallCloud) startUntilLaunch(w *world, flags ...string) *process {
	held := w.injectOne("fail:*:" + c.launches + ",resource=nodes-,times=1") // kops waits 10 seconds before it tries again.
	return w.start(c.job(flags...)...).until("the launch", func() bool { return held.Hits() > 0 })
}

func TestSmallCloudsSweepWithoutState(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		w.start(c.job("--up")...).passes()
		w.start("kops-e2e", "list").passes().says(smallName + ` +` + c.name + `.* 2 `)
		w.start("kops-e2e", "extend", "--by=1h").passes()
		c.loseState(w)
		w.start(c.job("--down")...).passes().neverSays(`delete cluster: `)
		w.expectClean()
	})
}

func TestSmallCloudsAfterASignal(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		c.startUntilLaunch(w, "--up", "--down").signal(syscall.SIGTERM).fails().says(`Down: passed`)
		w.expectClean()

		job := c.startUntilLaunch(w, "--up", "--down")
		w.start("pkill", "-KILL", "kubetest2-kops").passes()
		job.fails()
		w.forgetRecords()
		w.as("BUILD_ID=2", c.job("--up", "--down")...).passes().says(`replacing the cluster`)
		w.expectClean()
	})
}

func TestSmallCloudsSpareOthers(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		// Its name starts with ours, so kops would take parts of it, or fail over it.
		w.start(c.job("--up")...).passes()
		ours, _, err := w.Changes(w.ctx)
		w.check(err)
		c.handMade(w, smallName+"2", c.store, "--dns=none")
		all, _, err := w.Changes(w.ctx)
		w.check(err)
		w.start(c.job("--down")...).passes().says(`skipping kops`)
		left, _, err := w.Changes(w.ctx)
		w.check(err)
		theirs := slices.DeleteFunc(all, func(r emulated.Resource) bool { return slices.Contains(ours, r) })
		if len(theirs) == 0 || !slices.Equal(left, theirs) {
			w.Errorf("the neighbour had %v, and the account has %v", theirs, left)
		}
	})
}

func TestSmallCloudsSpareAHandMadeClusterOfTheName(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		// The run's cluster is deleted by hand, and this machine keeps its record.
		w.start(c.job("--up")...).passes()
		w.start(toolCache.Kops(), "delete", "cluster", "--yes", "--interval=1s", "--name="+smallName, "--state="+c.store).passes()
		c.handMade(w, smallName, c.store+"/mine")
		count := func() int {
			return w.count("do-droplets") + w.count("do-volumes") + w.count("azure-virtualMachines") + w.count("azure-disks")
		}
		before := count()
		w.start(c.job("--down")...).wait()
		if after := count(); before != 4 || after != before {
			w.Errorf("the hand-made cluster had %d machines and disks, and has %d", before, after)
		}
		w.check(w.Baseline(w.ctx))
		w.forgetRecords()
		w.as("BUILD_ID=2", c.job("--up", "--down")...).expectCause("!Up Down", "name-taken")
		w.start("kops-e2e", "janitor", "--cloud-provider="+c.name, "--state-store="+c.store, "--older-than=0s", "--force", "--yes", "--account="+c.account).passes()
		w.expectClean()
	})
}

func TestSmallCloudsJanitor(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		w.start(c.job("--up")...).passes()
		w.forgetRecords()
		w.setenv("KOPS_STATE_STORE=" + c.store)
		janitor := []string{"--cloud-provider=" + c.name, "--yes", "--account=" + c.account}
		w.start("kops-e2e", "list", "--all", "--cloud-provider="+c.name).passes().says(smallName)
		w.janitor(janitor...).passes().says(smallName + ` .* ` + jobName + ` +2 .*spared`)
		w.ShiftClock(13 * time.Hour)
		w.janitor(janitor...).passes().says(smallName + ` .* deleted`)
		w.expectClean()
	})
}

func TestSmallCloudsOnALaptop(t *testing.T) {
	onSmallClouds(t, func(c smallCloud, w *world) {
		c.args = ""
		w.setenv("PROW_JOB_ID=", "BUILD_ID=", "JOB_NAME=", "KOPS_STATE_STORE="+c.store)
		w.as("AZURE_SUBSCRIPTION_ID= S3_SECRET_ACCESS_KEY=", c.job("--up")...).expectCause("!Up", "cloud-setting")
		w.start(c.job("--up")...).passes()
		w.as("XDG_STATE_HOME="+w.work, "kops-e2e", "list", "--all").passes().says(smallName)
		w.start("kops-e2e", "down", smallName).passes()
		w.expectClean()
	})
}

// Each of Down's calls is denied in turn, whether the deployer or kops makes it.
func TestSmallCloudsNeverPassOverALeftover(t *testing.T) {
	long(t)
	t.Parallel()
	for _, c := range []smallCloud{onAzure, onOcean} {
		for _, flow := range []string{"with kops", "without kops"} {
			for shard := range denialShards {
				t.Run(fmt.Sprint(c.name, " ", flow, " ", shard), func(t *testing.T) {
					c.scenario(t, func(w *world) { c.denyEachCallOfDown(w, flow == "with kops", shard) })
				})
			}
		}
	}
}

// denialShards share out the calls, since each denial is waited out.
const denialShards = 4

func (c smallCloud) denyEachCallOfDown(w *world, withKops bool, shard int) {
	if withKops {
		c.args = "" // kops pauses 20 seconds before it can delete a VPC.
	}
	down := c.job("--down")
	up := func() {
		w.start(c.job("--up")...).passes()
		if !withKops {
			w.forgetRecords()
			down = c.job("--down", "--kops-binary-path=")
		}
	}
	up()
	from, fromS3 := len(c.calls(w)), len(w.AWS.Calls())
	w.start(down...).passes()
	var calls []string
	for _, call := range c.calls(w)[from:] {
		calls = append(calls, call.String())
	}
	for _, call := range w.AWS.Calls()[fromS3:] {
		calls = append(calls, "s3:"+call.Operation)
	}
	calls = slices.Compact(slices.Sorted(slices.Values(calls)))
	for _, call := range calls {
		if int(crc32.ChecksumIEEE([]byte(call)))%denialShards != shard {
			continue
		}
		w.Log("denying", call)
		up()
		allow := w.inject("deny:" + call)
		denied := w.start(slices.Concat(down, []string{"--delete-timeout=12s"})...)
		code := denied.wait()
		allow()
		left, _, err := w.Changes(w.ctx)
		w.check(err)
		if code == 0 && len(left) > 0 {
			w.Errorf("with %s denied, Down passed and left %v:\n%s", call, left, denied.brief())
		}
		w.start(down...).passes()
		if left, _, _ = w.Changes(w.ctx); len(left) > 0 {
			w.Errorf("after a Down with %s denied, the next left %v", call, left)
			w.check(w.Baseline(w.ctx))
		}
	}
}
