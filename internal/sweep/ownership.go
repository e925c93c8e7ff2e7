package sweep

import (
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// This file presents a listing to the rule of ownership.

// isLive reports whether r shows that there is a cluster, and not just leftovers. kops can restore a cluster from its
// etcd volumes.
func isLive(r Resource) bool { return !r.Going && (r.Role.isCompute() || r.HasSpec || r.HoldsEtcd) }

// isAlwaysTagged reports whether kops gives r the labels of the cluster's spec.
func isAlwaysTagged(r Resource) bool {
	switch r.Role {
	case RoleGroup, RoleNetwork, RoleTemplate:
		return true
	case RoleState:
		return r.HasSpec
	default:
		return r.Labelled || r.HoldsEtcd && r.Tags != nil
	}
}

// Evidence returns what r shows of the cluster's owner.
func (r Resource) Evidence() owner.Evidence {
	return owner.Evidence{
		Resource: r.String(), Tags: r.Tags, Created: r.Created, Lock: r.Lock,
		Live: isLive(r), Labelled: isAlwaysTagged(r), Tentative: r.Role == RoleBucket || r.Lock != nil,
	}
}

// OwnerEvidence returns what the listing shows of the owner of the cluster with that name.
func (l Listing) OwnerEvidence(name string) owner.Cluster {
	cluster := owner.Cluster{Name: name, Incomplete: len(l.Unknown) > 0 || l.UnreadLock() != ""}
	for _, r := range l.Evidence() {
		cluster.Evidence = append(cluster.Evidence, r.Evidence())
	}
	return cluster
}

// UnreadLock returns the URL of a lock that may not be read, or "".
func (l Listing) UnreadLock() string {
	i := slices.IndexFunc(l.Kept, func(r Resource) bool { return r.Unread })
	if i < 0 {
		return ""
	}
	return l.Kept[i].ID
}

// ExcludedBy returns the Target.Foreign that keeps a sweep to what a verdict covers.
func ExcludedBy(verdict owner.Verdict) func(Resource) bool {
	return func(r Resource) bool { return verdict.Excludes(r.Evidence()) }
}
