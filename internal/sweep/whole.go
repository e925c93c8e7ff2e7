package sweep

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// This file is for a cloud whose listings cover the whole account, so that all its kinds are global.

// AllRegionsAtOnce implements a Searcher's methods for regions.
type AllRegionsAtOnce struct{}

// LikelyRegions returns one name that stands for them all.
func (AllRegionsAtOnce) LikelyRegions(context.Context) ([]string, error) {
	return []string{"all regions"}, nil
}

// EnabledRegions takes the caller's word.
func (AllRegionsAtOnce) EnabledRegions(_ context.Context, allowed ...string) ([]string, error) {
	return allowed, nil
}

// Locate has nothing to add to a listing.
func (AllRegionsAtOnce) Locate(context.Context, string, []string) ([]string, error) { return nil, nil }

// SearchPermissions are none, since no search is made.
func (AllRegionsAtOnce) SearchPermissions() string { return "" }

// TargetsOf returns a target for each of the clusters.
func TargetsOf(clusters map[string]owner.RunInfo, stores []string) (targets []Target) {
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		targets = append(targets, Target{Cluster: name, Stores: stores})
	}
	return targets
}

// ListedTogether makes the kinds global, and has each take its resources from one call of list in each pass.
// If the error of list is Gaps, it counts only for the kinds that those name.
func ListedTogether(list func(context.Context, Target) ([]Resource, error), kinds ...Kind) []Kind {
	var mu sync.Mutex
	var pass int
	var all []Resource
	var err error
	kinds = slices.Clone(kinds)
	for i, kind := range kinds {
		kinds[i].Global = true
		kinds[i].List = func(ctx context.Context, scope *Scope) ([]Resource, error) {
			mu.Lock()
			defer mu.Unlock()
			if pass != scope.Pass {
				pass = scope.Pass
				all, err = list(ctx, scope.Target)
			}
			gaps := GapsIn(err)
			if err != nil && gaps == nil {
				return nil, err
			}
			for _, gap := range gaps {
				if gap.Kind == kind.Name {
					return nil, gap.Err
				}
			}
			return slices.DeleteFunc(slices.Clone(all), func(r Resource) bool { return r.Kind != kind.Name }), nil
		}
	}
	return kinds
}
