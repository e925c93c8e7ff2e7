package find

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// RecordedTarget returns the sweeper's target for the cluster in a record.
func RecordedTarget(sweeper sweep.Searcher, rec record.Record) sweep.Target {
	target := sweep.Target{Cluster: rec.Cluster, Tolerate: isBucketSearch}
	addPlaces(&target, sweeper, rec)
	if rec.NoDNS {
		target.DNS = sweep.DNSNone
	}
	return target
}

func addPlaces(target *sweep.Target, sweeper sweep.Searcher, rec record.Record) {
	if rec.Region != "" && !slices.Contains(target.Regions, rec.Region) {
		target.Regions = append(target.Regions, rec.Region)
	}
	for _, url := range []string{rec.StateStore, rec.DiscoveryStore} {
		if url != "" {
			target.Stores = append(target.Stores, url)
		}
	}
	for _, url := range rec.OwnStores {
		if bucket, ok := strings.CutPrefix(url, sweeper.StoreScheme()); ok {
			target.Buckets = append(target.Buckets, bucket)
		}
	}
}

// Target is the cluster as the flags and the record describe it. The cloud must have a sweeper.
func Target(s *run.State) sweep.Target {
	p, stores := s.Plan, s.Resolved.Stores
	target := RecordedTarget(s.Capabilities().Sweeper, s.Record())
	if p.GivesStateStore() {
		target.Stores = append(target.Stores, stores.State.URL)
	}
	makesBuckets := stores.State.Create || stores.Discovery.Create
	knowsBuckets := !makesBuckets || p.Up || s.Standing == run.OwnRun || p.Key.Build != ""
	if !knowsBuckets {
		target.Tolerate = func(sweep.Gap) bool { return false }
	}
	return target
}

// List lists a target whose place is known. If roles are given, it lists only those kinds.
func List(ctx context.Context, sweeper sweep.Provider, target sweep.Target, roles ...sweep.Role) (sweep.Found, error) {
	target.Roles = roles
	listing, err := sweep.ListAndWiden(ctx, sweeper, &target)
	target.Roles, target.DNS, target.Labels = nil, listing.DNS, listing.Labels
	return sweep.Found{Target: target, Listing: listing}, err
}

// isBucketSearch reports whether a gap is in the search among all runs' buckets, and hides none that the cluster names.
func isBucketSearch(gap sweep.Gap) bool {
	return gap.Role == sweep.RoleBucket && gap.ID == "" && (gap.Denied() || errors.Is(gap, sweep.ErrOtherBucket))
}

// searchAccount looks through the account for any cluster with the name, whoever made it.
func searchAccount(ctx context.Context, s *run.State) (sweep.Found, error) {
	p, sweeper := s.Plan, s.Capabilities().Sweeper
	search := newSearch(s)
	found, err := sweep.Find(ctx, sweeper, search)

	upFails := p.Up && err != nil
	leftWithoutSpec := len(found.Owned)+len(found.Kept) > 0 && !sweep.HasSpec(found.Owned)
	if leftWithoutSpec && search.DNS == sweep.DNSNone && !upFails {
		// Nothing says whether that cluster had records.
		search.Target, search.DNS = found.Target, sweep.DNSUnknown
		found, err = sweep.Find(ctx, sweeper, search)
	}
	if canSkipDNS(s, found, err) {
		klog.Warningf("the DNS records beneath %s are left alone: %s", p.Name, step.OneLine(err.Error()))
		search.Target, search.DNS = found.Target, sweep.DNSNone
		found, err = sweep.Find(ctx, sweeper, search)
	}

	found.Target.DNS = found.DNS
	found.Target.Claimed = found.Claimed
	found.Target.Labels = found.Labels
	incomplete := found.CheckComplete()
	if incomplete != nil && !p.Up {
		return sweep.Found{Unsearched: found.Unsearched}, cmp.Or(err, incomplete)
	}
	return found, err
}

// newSearch starts from the places that the flags and the stored record name.
func newSearch(s *run.State) sweep.Search {
	p, stored := s.Plan, s.Stored
	search := sweep.Search{Target: Target(s), Everywhere: !p.Up}
	if p.Up {
		// The new run has nothing yet. Its region must answer, and is listed in full only if it has the cluster.
		search.RequiredRegion = s.Record().Region
		search.Regions, search.Buckets = nil, nil
	}
	if stored.Project == s.Project() {
		addPlaces(&search.Target, s.Capabilities().Sweeper, stored)
	}
	if stored.Region != "" {
		search.RunsWithKnownRegion = []string{stored.RunInfo.Run}
	}
	tolerate := search.Tolerate
	search.Tolerate = func(gap sweep.Gap) bool { return tolerate(gap) || isAnotherAccountsStore(s, gap) }
	search.Stores = append(search.Stores, s.Resolved.Stores.Upstream)
	search.FollowsStores = true
	// Route 53 allows a whole account only a few calls a second, and most clusters have no records.
	recordHasDNS := !p.Up && stored.Cluster != "" && !stored.NoDNS
	search.DNS = sweep.DNSNone
	if p.PublishesDNS || recordHasDNS {
		search.DNS = sweep.DNSUnknown
	}
	return search
}

// isAnotherAccountsStore reports whether a gap is a denied store whose name the call has only computed.
// Bucket names are global, and the listing of this account's buckets finds the store if it is the account's.
func isAnotherAccountsStore(s *run.State, gap sweep.Gap) bool {
	stores := s.Resolved.Stores
	isOwnState := stores.State.Create && gap.ID == stores.State.URL
	isOwnDiscovery := stores.Discovery.Create && gap.ID == stores.Discovery.URL
	computed := isOwnState || isOwnDiscovery || gap.ID == stores.Upstream
	return gap.Role == sweep.RoleState && gap.ID != "" && gap.Denied() && computed && !slices.Contains(s.Stored.OwnStores, gap.ID)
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
	noCluster := s.Stored.Cluster == "" && len(found.Owned) == 0
	nothingPublished := noCluster || s.Stored.NoDNS || p.RefusesDNS
	return onlyDNS && !p.PublishesDNS && (p.Up || nothingPublished)
}
