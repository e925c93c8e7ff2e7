// Package find looks for a cluster, and decides whether this call may dump or delete it.
package find

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// Target returns the sweeper's target for a cluster whose region is known.
func Target(sweeper sweep.Searcher, cluster cloud.Cluster) sweep.Target {
	target := sweep.Target{Cluster: cluster.Name, Stores: cluster.Stores}
	if cluster.Region != "" {
		target.Regions = []string{cluster.Region}
	}
	for _, url := range cluster.OwnStores {
		if bucket, ok := strings.CutPrefix(url, sweeper.StoreScheme()); ok {
			target.Buckets = append(target.Buckets, bucket)
		}
	}
	return target
}

// OwnTarget is the cluster as the flags and the run's record describe it. The cloud must have a sweeper.
func OwnTarget(s *run.State) sweep.Target {
	target, earlier := Target(s.Capabilities().Sweeper, s.Cluster()), s.ClusterRecord
	if s.Record().NoDNS {
		target.DNS = sweep.DNSNone
	}
	// The flags override the record, but the cluster is still where Up put it.
	if !s.Plan.Up && earlier.Cluster != "" {
		target.Stores = append(target.Stores, earlier.StateStore)
		if earlier.Region != "" && !slices.Contains(target.Regions, earlier.Region) {
			target.Regions = append(target.Regions, earlier.Region)
		}
	}
	stores := s.Resolved.Stores
	knowsBuckets := s.OwnRun() != "" || s.Plan.Key.Build != "" || !stores.State.Create && !stores.Discovery.Create
	target.Tolerate = func(gap sweep.Gap) bool { return knowsBuckets && IsDeniedBucketSearch(gap) }
	return target
}

// IsDeniedBucketSearch reports whether the failed request was a denied listing of all buckets, and not a request for a named one.
func IsDeniedBucketSearch(gap sweep.Gap) bool {
	return gap.Role == sweep.RoleBucket && gap.ID == "" && gap.Denied()
}

// ByName searches the account for any cluster with the name, whoever made it. If region is set, a failure to search it is an error.
func ByName(ctx context.Context, s *run.State, target sweep.Target, region string) (sweep.Found, error) {
	p, sweeper := s.Plan, s.Capabilities().Sweeper
	target.Stores = append(slices.Clone(target.Stores), s.Resolved.Stores.Upstream)
	tolerate := target.Tolerate
	target.Tolerate = func(gap sweep.Gap) bool { return tolerate(gap) || isAnotherAccountsStore(s, gap) }
	search := sweep.Search{Target: target, Region: region, Everywhere: !p.Up}
	if s.ClusterRecord.Region != "" {
		search.RunsWithKnownRegion = []string{s.ClusterRecord.RunInfo.Run}
	}
	// Route 53 allows a whole account only a few calls a second, and most clusters have no records.
	expectsDNS := p.PublishesDNS || !p.Up && s.ClusterRecord.Cluster != "" && !s.ClusterRecord.NoDNS
	search.DNS = sweep.DNSUnknown
	if !expectsDNS {
		search.DNS = sweep.DNSNone
	}
	found, err := sweep.Find(ctx, sweeper, search)
	if (err == nil || !p.Up) && !expectsDNS && len(found.Owned)+len(found.Kept) > 0 && !sweep.HasSpec(found.Owned) {
		// There was a cluster, and no spec says whether it had records.
		search.Target, search.DNS = found.Target, sweep.DNSUnknown
		found, err = sweep.Find(ctx, sweeper, search)
	}
	if canSkipDNS(s, found, err) {
		klog.Warningf("the DNS records beneath %s are left alone: %s", p.Name, step.OneLine(err.Error()))
		search.Target, search.DNS = found.Target, sweep.DNSNone
		found, err = sweep.Find(ctx, sweeper, search)
	}
	found.Target.DNS = found.DNS
	return found, err
}

// isAnotherAccountsStore reports whether a gap is a denied store whose name the call has only computed.
// Bucket names are global, and the listing of this account's buckets finds the store if it is the account's.
func isAnotherAccountsStore(s *run.State, gap sweep.Gap) bool {
	stores := s.Resolved.Stores
	computed := gap.ID == stores.Upstream || stores.State.Create && gap.ID == stores.State.URL || stores.Discovery.Create && gap.ID == stores.Discovery.URL
	return gap.Role == sweep.RoleState && gap.ID != "" && gap.Denied() && computed && !slices.Contains(s.ClusterRecord.OwnStores, gap.ID)
}

// canSkipDNS reports whether a search failed only over DNS records that the call need not delete.
func canSkipDNS(s *run.State, found sweep.Found, err error) bool {
	p := s.Plan
	if err == nil || sweep.HasSpec(found.Owned) {
		return false
	}
	// A running cluster also has IAM roles, so DNS records alone do not show that the name is in use.
	if unknownRegion, ok := errors.AsType[*sweep.UnknownRegionError](err); ok {
		return p.Up && !slices.ContainsFunc(unknownRegion.Resources, func(r sweep.Resource) bool { return r.Role != sweep.RoleRecord })
	}
	gaps := sweep.GapsIn(err)
	onlyDNS := gaps != nil && !slices.ContainsFunc(gaps, func(gap sweep.Gap) bool { return gap.Role != sweep.RoleRecord })
	nothingPublished := s.ClusterRecord.NoDNS || p.RefusesDNS || s.ClusterRecord.Cluster == "" && len(found.Owned) == 0
	return onlyDNS && !p.PublishesDNS && (p.Up || nothingPublished)
}
