package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
)

// This file decides who owns a listed cluster.

func hasE2ETags(r Resource) bool {
	_, tagged := owner.Read(r.Tags)
	return tagged
}

// LacksE2ETags reports whether the listing has resources, and no e2e run has tagged any of them.
func (l Listing) LacksE2ETags() bool {
	all := l.Evidence()
	return len(all) > 0 && !slices.ContainsFunc(all, hasE2ETags)
}

// IsLive reports whether r shows that there is a cluster, and not just leftovers.
func IsLive(r Resource) bool { return !r.Going && (r.Role.isCompute() || r.HasSpec) }

// IsHandMade reports whether r lacks the e2e tags, although kops puts them on its kind in every e2e run.
func IsHandMade(r Resource) bool { return isAlwaysTagged(r) && !hasE2ETags(r) }

func isAlwaysTagged(r Resource) bool {
	return r.Role == RoleGroup || r.Role == RoleNetwork || r.Role == RoleTemplate || r.ForMachines || r.Role == RoleState && r.HasSpec
}

// A ConflictReason says why a resource with these tags may not be deleted, or returns "".
type ConflictReason func(tags map[string]string, created time.Time, live bool) string

// CheckDeletable returns an *owner.TakenError unless everything that was found under the cluster's name may be deleted.
func CheckDeletable(conflict ConflictReason, cluster string, found Listing) error {
	all := found.Evidence()
	// Controllers launch instances without the run's tags. Those belong to an e2e cluster if there is one.
	anyTagged := slices.ContainsFunc(all, func(r Resource) bool { return hasE2ETags(r) && r.Role != RoleBucket })
	for _, r := range all {
		live := IsLive(r)
		if r.Role == RoleInstance && anyTagged && !hasE2ETags(r) {
			live = false
		}
		// kops can restore a cluster from its etcd volumes. Those of an e2e cluster would have its tags, or on
		// a cloud where kops does not tag them, would come with something that has.
		live = live || !hasE2ETags(r) && r.HoldsEtcd && (r.Tags != nil || !slices.ContainsFunc(all, hasE2ETags))
		// Upstream's tags have no timestamp, and only some kinds report a creation time, so skip a resource of
		// unknown age.
		if r.Created.IsZero() && owner.Run(r.Tags) == "" && hasE2ETags(r) && !owner.Kept(r.Tags) && owner.Infrastructure(r.Tags) == "" {
			continue
		}
		if reason := conflict(r.Tags, r.Created, live); reason != "" {
			return owner.Taken(cluster, reason, r.String())
		}
	}
	return nil
}

// DescribeOwner says who made the listed cluster and when, from the resource that shows it best.
func DescribeOwner(found Listing, now time.Time) string {
	weight := func(r Resource) (n int) {
		for _, holds := range []bool{hasE2ETags(r), IsLive(r), owner.Run(r.Tags) != "" || !r.Created.IsZero()} {
			if n *= 2; holds {
				n++
			}
		}
		return n
	}
	r := slices.MaxFunc(append(found.Evidence(), Resource{}), func(a, b Resource) int { return cmp.Compare(weight(a), weight(b)) })
	return owner.Describe(r.Tags, r.Created, now)
}

// CreatedSince selects the resources of any run that is neither in the listing nor one of ownRuns.
func CreatedSince(before Listing, ownRuns ...string) func(Resource) bool {
	known := append([]string{""}, ownRuns...)
	for _, r := range before.Evidence() {
		if run := owner.Run(r.Tags); !slices.Contains(known, run) {
			known = append(known, run)
		}
	}
	return func(r Resource) bool { return !slices.Contains(known, owner.Run(r.Tags)) }
}

// NotOwnedBy selects the resources that have another run's tag, and those that lack a tag that this run would have set.
func NotOwnedBy(run string) func(Resource) bool {
	return func(r Resource) bool {
		if theirs := owner.Run(r.Tags); theirs != "" {
			return theirs != run
		}
		return isAlwaysTagged(r)
	}
}

// FindConflict returns a resource which shows that another run has taken the name since this one found it free.
// If both runs have created only their buckets, the one with the older bucket keeps the name.
func FindConflict(run string, isNew func(Resource) bool, found Listing) (Resource, bool) {
	all := found.Evidence()
	slices.SortStableFunc(all, func(a, b Resource) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(owner.Run(a.Tags), owner.Run(b.Tags)))
	})
	own := slices.IndexFunc(all, func(r Resource) bool { return r.Role == RoleBucket && owner.Run(r.Tags) == run })
	for i, r := range all {
		// A listing reads only the newest buckets, so an old bucket can first appear in a later listing, and
		// is no conflict.
		isAhead := r.Role != RoleBucket || i < own && all[own].Created.Sub(r.Created) < owner.Starting
		if isNew(r) && isAhead {
			return r, true
		}
	}
	return Resource{}, false
}
