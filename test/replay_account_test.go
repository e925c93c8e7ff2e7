package test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

const (
	// replayStore is a shared bucket for the cluster's discovery documents. The state goes in the
	// run's own bucket, so the replays clean up both kinds of store.
	replayStore = "team"
	replayArgs  = "--create-args=--zones=" + region + "a --node-count=1 --dns=public --topology=private --api-loadbalancer-type=public " + externalDNS
)

// A replayAccount is a checkpoint of an account that holds our cluster and several others. It
// includes the saved home directory of the run that created our cluster.
type replayAccount struct {
	ours []emulated.Resource
	home string
	// serial is a counter that keeps the makers' resource names unique.
	serial *int
}

func (w *world) saveReplayAccount() replayAccount {
	a := replayAccount{home: filepath.Join(w.TempDir(), "home"), serial: new(int)}
	w.setenv("KOPS_DISCOVERY_STORE=s3://" + replayStore)
	a.addOtherClusters(w)
	shared := a.maker(w, clusterName, nil).network()
	w.check(w.Baseline(w.ctx))

	// The output matters only if this step fails, so it runs as a subtest.
	if !w.subtest("make the cluster", func(w *world) { w.start(unbooted("--up", replayArgs)...).passes() }) {
		w.FailNow()
	}
	for _, kind := range []string{"load-balancer", "nat-gateway", "dns-record", "oidc-provider", "bucket"} {
		if w.count(kind) == 0 {
			w.Fatalf("the cluster has no %s", kind)
		}
	}
	addStrays(shared)

	var err error
	a.ours, _, err = w.Changes(w.ctx)
	w.check(err)
	w.check(w.Checkpoint(w.ctx))
	w.copyTree(w.home(), a.home)
	return a
}

func (w *world) copyTree(from, to string) {
	w.Helper()
	w.check(os.RemoveAll(to))
	w.check(proc.Command{Path: "cp", Args: []string{"-a", from, to}}.Run(w.ctx))
}

func (a replayAccount) maker(w *world, cluster string, tags map[string]string) maker {
	m := w.maker(cluster, tags)
	m.serial = a.serial
	return m
}

// addOtherClusters adds clusters with names like ours. None has a queue, rule or key pair that kops would mistake for ours.
func (a replayAccount) addOtherClusters(w *world) {
	byHand := a.maker(w, "sub."+clusterName, awscloud.OwnedTags("sub."+clusterName)).network()
	for _, kind := range slices.Sorted(maps.Keys(recipes)) {
		recipes[kind](byHand)
	}

	tags := owner.RunInfo{Run: "1", Job: "another-job", Created: time.Now(), Expires: time.Now().Add(time.Hour)}.Tags()
	tags[owner.KeepTag] = "true"
	maps.Copy(tags, awscloud.OwnedTags("a"+clusterName))
	otherJob := a.maker(w, "a"+clusterName, tags).network()
	otherJob.bucket(owner.BucketPrefix + "state-other")

	longer := a.maker(w, clusterName+"2", awscloud.OwnedTags(clusterName+"2"))
	for _, m := range []maker{byHand, otherJob, longer} {
		recipes["iam-role"](m)
		recipes["oidc-provider"](m)
		must(s3.NewFromConfig(m.cfg).PutObject(w.ctx, &s3.PutObjectInput{
			Bucket: new(replayStore), Key: new(m.cluster + "/openid/v1/jwks"), Body: strings.NewReader("{}"),
		}))(w)
	}
	w.records(byHand.cluster)
	w.records(otherJob.cluster)
	w.record("blog."+clusterName, "A", "192.0.2.98")
}

// addNameCollisions adds another cluster's queue and rule, whose names begin with our cluster's name.
func (a replayAccount) addNameCollisions(w *world) {
	otherCluster := a.maker(w, clusterName+"2", awscloud.OwnedTags(clusterName+"2"))
	recipes["queue"](otherCluster)
	recipes["event-rule"](otherCluster)
}

// addStrays adds one resource of every kind to the cluster. Like a controller's resources, they have the
// cluster's labels but lack the tag by which kops finds most kinds. They go in the maker's network, because
// in the cluster's network they would keep kops from ever finishing.
func addStrays(m maker) {
	w := m.world
	vpcs := must(m.ec2.DescribeVpcs(w.ctx, &ec2.DescribeVpcsInput{Filters: []ec2types.Filter{awscloud.EC2Filter("tag:KubernetesCluster", clusterName)}}))(w).Vpcs
	m.tags = awscloud.TagMap(vpcs[0].Tags, func(t ec2types.Tag) (key, value *string) { return t.Key, t.Value })
	delete(m.tags, "Name")
	delete(m.tags, "KubernetesCluster")
	for _, kind := range slices.Sorted(maps.Keys(recipes)) {
		switch kind {
		case "internet-gateway": // The recipe makes a VPC, and kops deletes no cluster that has two.
			must(m.ec2.CreateInternetGateway(w.ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: m.on("internet-gateway")}))(w)
		case "snapshot":
			fromDriver := m
			fromDriver.tags = maps.Clone(m.tags)
			fromDriver.tags["CSIVolumeSnapshotName"] = "snapshot-1"
			recipes[kind](fromDriver)
		default:
			recipes[kind](m)
		}
	}
	w.record("shop."+clusterName, "A", "192.0.2.99")
	w.record("a-shop."+clusterName, "TXT", `"heritage=external-dns,external-dns/owner=kops-`+clusterName+`"`)
}

// restore resets the account and this machine to the flow's starting state, and
// returns the resources that are not the cluster's.
func (a replayAccount) restore(w *world, f flow) (foreign []emulated.Resource) {
	w.check(w.Restore(w.ctx))
	w.copyTree(a.home, w.home())
	if !f.hasRecord {
		w.forgetRecords()
	}
	if !f.runsKops {
		a.addNameCollisions(w)
	}
	return resourcesExcept(must(moto.Inventory(w.ctx))(w), a.ours)
}

// compare returns the resources left in the account other than foreign, and those of foreign that are missing.
func (w *world) compare(foreign []emulated.Resource) (left, lost []emulated.Resource) {
	now := must(moto.Inventory(w.ctx))(w)
	return resourcesExcept(now, foreign), resourcesExcept(foreign, now)
}

func resourcesExcept(all, some []emulated.Resource) []emulated.Resource {
	return slices.DeleteFunc(slices.Clone(all), func(r emulated.Resource) bool { return slices.Contains(some, r) })
}
