package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// locateLimit keeps an outage in an unrelated region from delaying every job.
const locateLimit = 45 * time.Second

// ListAndWiden lists the target, and adds to it each place that the cluster's spec, buckets or tags name.
func ListAndWiden(ctx context.Context, lister Lister, target *Target) (Listing, error) {
	listing, err := List(ctx, lister, *target)
	if follow(target, listing) {
		return ListAndWiden(ctx, lister, target)
	}
	return listing, err
}

// follow adds the places that a listing names to the target, and reports whether any was new.
func follow(target *Target, listing Listing) bool {
	var regions, stores []string
	for _, r := range listing.Evidence() {
		regions = append(regions, r.Region)
		if target.FollowsStores {
			stores = append(stores, r.Store, owner.Store(r.Tags))
		}
	}
	before := len(union(target.Stores))
	target.Stores = union(target.Stores, stores)
	return widen(target, regions) || len(target.Stores) > before
}

// widen adds regions to the target, and reports whether any was new.
func widen(target *Target, regions []string) bool {
	before := len(union(target.Regions))
	target.Regions = union(target.Regions, regions)
	return len(target.Regions) > before
}

// A Search is for a cluster that may be in any region.
type Search struct {
	Target
	// RequiredRegion, if set, must be searched successfully. Like any other, it is fully listed only if it has a
	// resource of the cluster.
	RequiredRegion string
	// Everywhere makes Find search every enabled region before it reports that nothing exists.
	Everywhere bool
	// RunsWithKnownRegion are the runs that are known to be in the target's regions.
	RunsWithKnownRegion []string
}

// Found is the result of a search.
type Found struct {
	// Target has every region with a resource of the cluster.
	Target Target
	Listing
	// Searched and Unsearched are the regions that answered, and those that did not.
	Searched   []string
	Unsearched Gaps
}

// An UnknownRegionError means that global resources may belong to a cluster in a region that could not be searched.
type UnknownRegionError struct {
	Cluster    string
	Resources  []Resource
	Unsearched Gaps
	// Permissions are those that the search needs.
	Permissions string
}

// Causes implements failure.Causer.
func (e *UnknownRegionError) Causes() []failure.Cause {
	return []failure.Cause{{Rule: failure.RegionUnsearched, Key: e.Cluster, Subject: e.Resources[0].Kind + " " + e.Resources[0].ID}}
}

func (e *UnknownRegionError) Error() string {
	return fmt.Sprintf("cannot tell whether %s is still in use: %s may belong to a cluster in one of %d regions that could not be searched, "+
		"so it and %d more were left alone. Allow %s there, delete them by hand, or use another name\n  %v",
		e.Cluster, e.Resources[0], len(e.Unsearched), len(e.Resources)-1, e.Permissions, e.Unsearched)
}

// Find looks for the target in its own regions, and wherever a run could have put it.
// That takes a few filtered calls in each region, and more only on a hit. Its error is an
// *UnknownRegionError or, with what could be listed, a *UnknownError.
func Find(ctx context.Context, provider Provider, search Search) (Found, error) {
	found := Found{Target: search.Target}
	usual, err := provider.LikelyRegions(ctx)
	if err != nil {
		return found, err
	}
	likely := union(usual, search.Regions, []string{search.RequiredRegion})
	var hits []string
	var wg sync.WaitGroup
	wg.Go(func() { hits = found.locate(ctx, provider, search.Cluster, likely) })
	found.Listing, err = List(ctx, provider, found.Target)
	wg.Wait()
	located := widen(&found.Target, hits)
	if follow(&found.Target, found.Listing) || located {
		found.Listing, err = ListAndWiden(ctx, provider, &found.Target)
	}

	// Identities and DNS names are global, so without a known region they may belong to a cluster anywhere.
	hasUnplaced := len(found.WithUnknownRegion(search.RunsWithKnownRegion...)) > 0
	noneAnswered := len(found.Searched) == 0
	mustProveAbsent := search.Everywhere && len(found.Evidence()) == 0
	if hasUnplaced || noneAnswered || mustProveAbsent {
		hits = found.locateElsewhere(ctx, provider, search, likely)
		if widen(&found.Target, hits) {
			found.Listing, err = ListAndWiden(ctx, provider, &found.Target)
		}
	}

	unplaced := found.WithUnknownRegion(search.RunsWithKnownRegion...)
	if len(unplaced) > 0 && len(found.Unsearched) > 0 {
		return found, errors.Join(&UnknownRegionError{search.Cluster, unplaced, found.Unsearched, provider.SearchPermissions()}, err)
	}
	required := found.Unsearched.in(search.RequiredRegion)
	if len(required) > 0 {
		return found, &UnknownError{Cluster: search.Cluster, Gaps: append(required, found.Unknown...)}
	}
	return found, err
}

// locateElsewhere is locate for the enabled regions other than likely. A region that is not enabled needs no answer.
func (f *Found) locateElsewhere(ctx context.Context, provider Provider, search Search, likely []string) []string {
	enabled, err := provider.EnabledRegions(ctx, f.Searched...)
	if err != nil {
		f.Unsearched = append(f.Unsearched, NewGap(provider, "", "the other regions", "", err))
	} else {
		f.Unsearched = f.Unsearched.in(slices.Concat(enabled, []string{search.RequiredRegion})...)
	}
	others := slices.DeleteFunc(enabled, func(region string) bool { return slices.Contains(likely, region) })
	return f.locate(ctx, provider, search.Cluster, others)
}

// CheckComplete returns an error if the cluster could be in a region that was not searched. It ignores a
// region that denies the credentials while others answer, since they cannot have created anything there.
func (f *Found) CheckComplete() error {
	gaps := f.Unsearched
	if len(f.Searched) > 0 {
		gaps = gaps.Without(Gap.Denied)
	}
	showsRegion := func(r Resource) bool { return r.Region != "" && (isAlwaysTagged(r) || r.Role == RoleBucket) }
	if len(gaps) == 0 || slices.ContainsFunc(f.Evidence(), showsRegion) {
		return nil
	}
	return &UnknownError{Cluster: f.Target.Cluster, Gaps: gaps}
}

// locate returns the regions that have the cluster, and records which regions answered.
func (f *Found) locate(ctx context.Context, searcher Searcher, cluster string, regions []string) []string {
	ctx, cancel := poll.Within(ctx, locateLimit)
	defer cancel()
	hits, err := searcher.Locate(ctx, cluster, regions)
	gaps := GapsIn(err)
	for _, region := range regions {
		if len(gaps.in(region)) == 0 {
			f.Searched = append(f.Searched, region)
		}
	}
	f.Unsearched = append(f.Unsearched, gaps...)
	return hits
}

func union(lists ...[]string) []string {
	all := slices.DeleteFunc(slices.Concat(lists...), func(s string) bool { return s == "" })
	slices.Sort(all)
	return slices.Compact(all)
}
