package sweep

import (
	"cmp"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// KindSnapshot is every cloud's name for the kind that holds the snapshots of volumes.
const KindSnapshot = "snapshot"

// SnapshotPolicies is what a cluster's API server has said about its snapshots. No cloud shows their deletion
// policy. The zero value means that it was not asked. The run record stores it.
type SnapshotPolicies struct {
	Answered bool `json:"answered"`
	// Deletes has each name by which a VolumeSnapshotContent refers to a snapshot. The value is set if all
	// such contents have the policy Delete.
	Deletes map[string]bool `json:"deletes,omitempty"`
	// NoAPISince is set if the cluster has no snapshot API. An older snapshot may be one that an earlier
	// cluster of the same name has retained.
	NoAPISince time.Time `json:"noAPISince,omitzero"`
	// Problem says why there is no answer.
	Problem string `json:"-"`
}

// KeepReason says why a CSI driver's snapshot must stay, or returns "". names are those that a content may use for it.
func (p SnapshotPolicies) KeepReason(tags map[string]string, created time.Time, names ...string) string {
	if owner.Kept(tags) {
		return "it is tagged " + owner.KeepTag
	}
	isNamed := false
	for _, name := range names {
		deletes, found := p.Deletes[name]
		if found && !deletes {
			return "it has the deletion policy Retain"
		}
		isNamed = isNamed || found
	}
	_, isTaggedDisposable := tags[owner.KeepTag]
	switch {
	case isNamed, isTaggedDisposable:
		return ""
	case !p.Answered:
		return "it may have the deletion policy Retain, and " + cmp.Or(p.Problem, "the API server was not asked")
	case p.NoAPISince.IsZero():
		return "no VolumeSnapshotContent names it, so it may have been retained"
	case created.Before(p.NoAPISince):
		return "it is older than the cluster's machines, so an earlier cluster may have retained it"
	}
	return ""
}
