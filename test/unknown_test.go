package test

import (
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// These scenarios are about what the credentials cannot see or do.

const (
	localName = "e2e-" + jobName + ".k8s.local"
	noDNS     = "--create-args=--dns=none --node-count=1 --zones=" + region + "a"
)

func (w *world) recordPath(cluster string) string {
	return w.home(".local", "state", "kubetest2-kops", "clusters", cluster, "record.json")
}

func (w *world) inventory() []emulated.Resource { return must(moto.Inventory(w.ctx))(w) }

// expectIntact checks that every resource in before still exists. If kinds are given, it checks only those kinds.
func (w *world) expectIntact(before []emulated.Resource, kinds ...string) {
	w.Helper()
	now := w.inventory()
	for _, r := range before {
		if (len(kinds) == 0 || slices.Contains(kinds, r.Kind)) && !slices.Contains(now, r) {
			w.Errorf("%s is gone", r)
		}
	}
}

// staleTags returns the tags of a cluster whose run expired long ago.
func staleTags(cluster, run string) map[string]string {
	created := time.Now().Add(-48 * time.Hour)
	tags := owner.RunInfo{Run: run, Job: "nightly", Created: created, Expires: created.Add(time.Hour)}.Tags()
	maps.Copy(tags, awscloud.OwnedTags(cluster))
	return tags
}

func (m maker) in(region string) maker {
	m.cfg = moto.Config(region)
	m.ec2 = ec2.NewFromConfig(m.cfg)
	return m
}

func TestAccountWithOnlyWhatKopsNeeds(t *testing.T) {
	long(t)
	scenario(t, withBucket("team"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://team", "KOPS_DISCOVERY_STORE=")
		// A second update makes the calls with which kops reads what exists.
		w.start(unbooted("--up", "--down", noDNS, "--test=exec", "--", "kops", "update", "cluster", "--yes", localName)...).passes()
		// HeadBucket needs the same permission as ListObjectsV2, and DeleteObject the same as DeleteObjects.
		needed := map[string]bool{"s3:HeadBucket": true, "s3:DeleteObject": true}
		for _, call := range w.AWS.Calls() {
			needed[call.String()] = needed[call.String()] || call.App == ""
		}
		var denied atomic.Int32
		w.AWS.Deny(func(call awsgate.Call) bool { return call.App != "" && !needed[call.String()] && denied.Add(1) > 0 })

		w.start(bareDown...).passes()
		w.start(unbooted("--up", noDNS)...).passes()
		w.forgetRecords()
		w.start(unbooted("--up", noDNS)...).passes().says(`remove earlier run: passed`)
		w.start(bareDown...).expectPassed("Up Down")
		if denied.Load() == 0 {
			w.Error("no call was denied")
		}
	})
}

func TestDeniedListingPassesOnlyIfKopsDeletedTheKind(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		denyUs := func(operation string) {
			w.AWS.Deny(func(call awsgate.Call) bool { return call.App == awscloud.AppID && call.Operation == operation })
		}
		w.start(unbooted("--up", noDNS)...).passes()
		denyUs("ListInstanceProfiles")
		w.start(bareDown...).expectPassed("Up Down").says(`went on without listing instance-profile`)

		denyUs("DescribeSnapshots")
		w.start(unbooted("--up", noDNS)...).passes()
		recipes["snapshot"](w.maker(localName, awscloud.OwnedTags(localName)))
		w.start(bareDown...).expectCause("Up !Down", "listing-denied", `DescribeSnapshots`)
		w.expectCount("bucket", 2)
		w.AWS.Deny(nil)
		w.start(bareDown...).passes()
		w.expectClean()
	})
}

func TestKopsIsNotRunOverAnotherClustersKeyPair(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker("", awscloud.OwnedTags(localName+"-2"))
		must(m.ec2.CreateKeyPair(w.ctx, &ec2.CreateKeyPairInput{KeyName: new("kubernetes." + localName + "-2-ab:cd"), KeyType: "ed25519", TagSpecifications: m.on("key-pair")}))(w)
		w.check(w.Baseline(w.ctx))
		w.start(unbooted("--up", "--down", noDNS)...).expectPassed("Up Down")
	})
}

// The time limit here is far longer than a scenario may take.
func TestPermanentErrorEndsTheSweep(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, staleTags(localName, "1")).network()
		recipes["iam-role"](m)
		id := must(m.ec2.RunInstances(w.ctx, &ec2.RunInstancesInput{
			ImageId: aws.String("ami-12345678"), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), TagSpecifications: m.on("instance"), DisableApiTermination: aws.Bool(true),
			NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: m.subnet, DeleteOnTermination: aws.Bool(true)}},
		}))(w).Instances[0].InstanceId
		down := append(bareDown, "--cluster-name="+localName, "--delete-timeout=10h")
		w.start(down...).expectCause("!Down", "deletion-refused", `instance `+*id+`.*OperationNotPermitted`)
		w.expectCount("iam-role", 1) // The machine still uses it.

		must(m.ec2.ModifyInstanceAttribute(w.ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: id, DisableApiTermination: &types.AttributeBooleanValue{Value: aws.Bool(false)}}))(w)
		m.bucket(owner.BucketPrefix + "state-1")
		allow := w.inject("deny:s3:DeleteObjects")
		w.start(append(down, "--artifacts=second")...).fails().says(`Cause: The cloud refused to delete bucket .*AccessDenied`)
		allow()
		w.start(down...).passes()
		w.expectClean()
	})
}

func TestJanitorAfterAFailedSearch(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const far, near, both = "far.k8s.local", "near.k8s.local", "both.k8s.local"
		recipes["iam-role"](w.maker(far, staleTags(far, "1")))
		w.maker(far, staleTags(far, "1")).in("us-west-2").address()
		w.maker(far, staleTags(far, "1")).bucket(owner.BucketPrefix + "state-1")
		w.maker(both, staleTags(both, "2")).address()
		w.maker(both, staleTags(both, "2")).in("us-east-2").address()
		w.maker(near, staleTags(near, "3")).address()
		before := w.inventory()
		deleting := func(more ...string) *process { return w.janitor(append(more, "--yes", "--account="+moto.Account)...) }

		for _, effect := range []string{"deny", "fail"} {
			restore := w.inject(effect + ":ec2:*,region=us-west-2")
			deleting().fails().says(`near.k8s.local .*spared: the search was not complete`, `nothing was deleted`, `searching us-west-2`)
			w.expectIntact(before)
			restore()
		}
		deleting("--regions="+region).passes().says(`near.* deleted`, `both.* spared: it has parts in us-east-2`, `far.* spared: it has parts in us-west-2`)
		w.expectCount("elastic-ip", 3)
		deleting().passes()
		w.expectClean()
	})
}
