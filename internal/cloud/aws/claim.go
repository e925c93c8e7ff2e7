package aws

import (
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

func isMarked(r sweep.Resource) bool {
	_, marked := owner.Read(r.Tags)
	return marked
}

// isLive reports whether r shows that there is a cluster, and not just leftovers.
func isLive(r sweep.Resource) bool {
	return !r.Going && (r.Kind == sweep.KindGroup || r.Kind == sweep.KindInstance || r.HasSpec)
}

// Judge returns an error unless the claimant may delete all that was found under its cluster's name.
func Judge(claimant owner.Claimant, cluster string, found sweep.Listing) error {
	all := slices.Concat(found.Owned, found.Kept)
	// Controllers launch instances without the run's tags. Those are an e2e cluster's if there is one.
	anyMarked := slices.ContainsFunc(all, func(r sweep.Resource) bool { return isMarked(r) && r.Kind != sweep.KindBucket })
	for _, r := range all {
		live := isLive(r)
		if r.Kind == sweep.KindInstance && anyMarked && !isMarked(r) {
			live = false
		}
		// Upstream's tags carry no time, and only some kinds have their own.
		if r.Created.IsZero() && owner.Run(r.Tags) == "" && isMarked(r) && !owner.Kept(r.Tags) {
			continue
		}
		if reason := claimant.Obstacle(r.Tags, r.Created, live); reason != "" {
			return owner.Taken(cluster, reason, r.String())
		}
	}
	return nil
}

// Newcomer picks out what another run or a person has made since the listing was judged.
func Newcomer(judged sweep.Listing) func(sweep.Resource) bool {
	known := map[string]bool{}
	for _, r := range judged.Owned {
		known[owner.Run(r.Tags)] = true
	}
	return func(r sweep.Resource) bool { return owner.Run(r.Tags) != "" && !known[owner.Run(r.Tags)] }
}

// NotOf picks out what shows that a cluster is not the given run's: another
// run's tag, or none on something that the run would have tagged.
func NotOf(run string) func(sweep.Resource) bool {
	return func(r sweep.Resource) bool {
		if theirs := owner.Run(r.Tags); theirs != "" {
			return theirs != run
		}
		return r.Kind == sweep.KindGroup || r.Kind == sweep.KindVPC || r.Kind == sweep.KindState && r.HasSpec
	}
}
