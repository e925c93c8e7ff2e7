package aws

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// locateLimit keeps a far region that is down from holding up every job.
const locateLimit = 45 * time.Second

// Target is the sweeper's target for a cluster whose region is known.
func Target(cluster cloud.Cluster) sweep.Target {
	target := sweep.Target{Cluster: cluster.Name, Stores: cluster.Stores}
	if cluster.Region != "" {
		target.Regions = []string{cluster.Region}
	}
	for _, url := range cluster.OwnStores {
		if bucket, _, ok := awsx.SplitS3(url); ok {
			target.Buckets = append(target.Buckets, bucket)
		}
	}
	return target
}

// Find looks for the target in its own regions, in alsoIn, and wherever a run could
// have put it. That takes a few filtered calls in each region, and more only on a hit.
// The target that it returns has every region with a trace of the cluster.
func (c *Cloud) Find(ctx context.Context, target sweep.Target, alsoIn ...string) (sweep.Target, sweep.Listing, error) {
	cfg, err := c.Config(ctx, "")
	if err != nil {
		return target, sweep.Listing{}, err
	}
	likely := union(usualRegions, target.Regions, alsoIn)
	var hits []string
	var wg sync.WaitGroup
	wg.Go(func() { hits = c.locate(ctx, target.Cluster, likely) })
	listing, err := sweep.List(ctx, cfg, target)
	wg.Wait()
	seen := slices.Concat(listing.Owned, listing.Kept)
	if err != nil || len(hits)+len(seen) == 0 {
		return target, listing, err
	}

	for _, r := range seen {
		hits = append(hits, r.Region)
	}
	// IAM and DNS names are global. What has no run's tag there may be that of a cluster anywhere.
	if slices.ContainsFunc(seen, isUnmarkedGlobal) && !slices.ContainsFunc(seen, isMarked) {
		enabled, err := c.EnabledRegions(ctx)
		if err != nil && !awsx.IsDenied(err) {
			return target, listing, err
		}
		hits = append(hits, c.locate(ctx, target.Cluster, slices.DeleteFunc(enabled, func(r string) bool { return slices.Contains(likely, r) }))...)
	}
	if regions := union(target.Regions, hits); len(regions) > len(union(target.Regions)) {
		target.Regions = regions
		listing, err = sweep.List(ctx, cfg, target)
	}
	return target, listing, err
}

func isUnmarkedGlobal(r sweep.Resource) bool { return r.Region == "" && !isMarked(r) }

func (c *Cloud) locate(ctx context.Context, cluster string, regions []string) []string {
	limited, cancel := poll.Within(ctx, locateLimit)
	defer cancel()
	hits, err := sweep.Locate(limited, c.cfg, cluster, regions)
	if joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err); ok && ctx.Err() == nil {
		failures := joined.Unwrap()
		klog.Warningf("%d regions were not searched for %s; the first: %s", len(failures), cluster, step.Calm(failures[0].Error()))
	}
	return hits
}

func union(lists ...[]string) []string {
	all := slices.DeleteFunc(slices.Concat(lists...), func(s string) bool { return s == "" })
	slices.Sort(all)
	return slices.Compact(all)
}
