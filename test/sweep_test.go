package test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const ownedTag = "kubernetes.io/cluster/"

// gateway returns an AWS configuration whose calls go through the sandbox's gateway, which counts them.
func (w *world) gateway() aws.Config {
	return must(config.LoadDefaultConfig(w.ctx, config.WithRegion(region), config.WithAppID(awscloud.AppID),
		config.WithSharedConfigFiles(nil), config.WithSharedCredentialsFiles(nil), config.WithCredentialsProvider(moto.Config(region).Credentials)))(w)
}

func (w *world) ownCalls() (n int) {
	for _, call := range w.AWS.Calls() {
		if call.App == awscloud.AppID {
			n++
		}
	}
	return n
}

func (w *world) sweep(cluster string, options sweep.Options) sweep.Report {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, 10*time.Minute)
	defer cancel()
	return must(sweep.Sweep(ctx, w.awsSweeper(), sweep.Target{Cluster: cluster, Regions: []string{region}}, options))(w)
}

func TestSweepTakesExactlyWhatIsOwned(t *testing.T) {
	scenario(t, sandbox.Config{Terminate: 200 * time.Millisecond}, func(w *world) {
		kinds := slices.Sorted(maps.Keys(recipes))
		m := w.maker("", nil)
		halfMadeProfile := func(name string) {
			must(iam.NewFromConfig(m.cfg).CreateInstanceProfile(w.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new(kops.FitName(name, 64))}))(w)
		}
		for seed := range uint64(6) {
			random := rand.New(rand.NewPCG(seed, 0))
			cluster := fmt.Sprintf("c%d%s.%s", seed, strings.Repeat("x", random.IntN(50)), sandbox.DefaultZone)
			build := func(name string, tags map[string]string, share float64) {
				m.cluster, m.tags = name, tags
				in := m.network()
				for _, kind := range kinds {
					// kops tags every group with both.
					if random.Float64() < share && (kind != "autoscaling-group" || tags[ownedTag+name] != "") {
						recipes[kind](in)
					}
				}
			}
			for _, other := range []string{"a" + cluster, "sub." + cluster, cluster + "2"} {
				build(other, awscloud.OwnedTags(other), 0.2)
			}
			for _, tags := range []map[string]string{
				nil, {"Name": cluster}, {ownedTag + cluster: "shared"}, {ownedTag + cluster: "shared", "KubernetesCluster": cluster},
				{ownedTag + cluster: "owned", ownedTag + "other": "shared"}, {ownedTag + cluster: "owned", "KubernetesCluster": "other"},
			} {
				build(cluster, tags, 0.2)
			}
			halfMadeProfile("nodes.sub." + cluster)
			w.records("sub." + cluster)
			w.records("a" + cluster)
			w.record("blog."+cluster, "A", "192.0.2.98")
			m.tags = awscloud.OwnedTags(cluster)
			m.bucket(fmt.Sprint(owner.BucketPrefix, "users-", seed)) // No run made it.
			w.check(w.Baseline(w.ctx))

			for _, tags := range []map[string]string{awscloud.OwnedTags(cluster), {ownedTag + cluster: "owned"}, {"KubernetesCluster": cluster}} {
				build(cluster, tags, 0.6)
			}
			w.records(cluster)
			halfMadeProfile("nodes." + cluster)
			m.tags = owner.RunInfo{Run: "1"}.Tags()
			maps.Copy(m.tags, awscloud.OwnedTags(cluster))
			m.bucket(fmt.Sprint(owner.BucketPrefix, "state-", seed))

			before, _, _ := w.Changes(w.ctx)
			rehearsal := w.sweep(cluster, sweep.Options{DryRun: true})
			if after, _, _ := w.Changes(w.ctx); !slices.Equal(before, after) || len(rehearsal.Deleted) == 0 {
				w.Fatalf("seed %d: the dry run listed %d, and changed the account from %d to %d", seed, len(rehearsal.Deleted), len(before), len(after))
			}
			w.sweep(cluster, sweep.Options{})
			if w.expectClean(); w.Failed() {
				w.Fatalf("seed %d", seed)
			}
		}
	})
}

func TestCallsStayWithinBudget(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		m := w.maker("", nil)
		for i := range 30 {
			m.cluster = fmt.Sprintf("e2e-e2e-kops-aws-other-job-with-a-long-name-%d.%s", i, sandbox.DefaultZone)
			m.tags = awscloud.OwnedTags(m.cluster)
			in := m.network()
			for _, kind := range []string{"iam-role", "oidc-provider", "queue", "event-rule", "load-balancer", "volume"} {
				recipes[kind](in)
			}
			m.bucket(fmt.Sprint(owner.BucketPrefix, "state-", i))
		}
		w.check(w.Baseline(w.ctx))

		w.sweep(clusterName, sweep.Options{})
		empty := w.ownCalls()
		w.start(unbooted("--up", "--down")...).expectPassed("Up Down")
		perRegion := map[string]int{}
		for _, call := range w.AWS.Calls()[empty:] {
			if call.App == awscloud.AppID && call.Region != region && call.Region != "us-east-1" {
				perRegion[call.Region]++
			}
		}
		job, most := w.ownCalls()-empty, slices.Max(slices.Collect(maps.Values(perRegion)))
		w.Logf("a sweep of nothing: %d calls; a job: %d; in another region: %d", empty, job, most)
		if empty > 35 || job > 270 || most > 2 || len(perRegion) != 12 {
			w.Error("that is over the budget")
		}
	})
}

func (w *world) awsSweeper() awscloud.Sweeper {
	config := func(context.Context) (aws.Config, error) { return w.gateway(), nil }
	return awscloud.Sweeper{Config: config, Clock: &cloud.Clock{}}
}
