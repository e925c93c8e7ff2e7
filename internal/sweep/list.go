package sweep

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Target is the cluster to look for.
type Target struct {
	Cluster string
	// Regions are searched for regional kinds. Global kinds are always searched.
	Regions []string
	// Stores are URLs of state and discovery stores. The sweeper touches only kops' files for the cluster in them.
	Stores []string
	// Buckets are the names of the buckets that the caller tried to create for the cluster. They count as the
	// cluster's even without tags, provided that they are empty.
	Buckets []string
	// Identities are the names of identities that a search has found by the cluster's tags, whatever their names.
	Identities []string
	// Labels are the cluster's cloud labels from an earlier Listing. Controllers copy them to what they create.
	Labels map[string]string
	// Kinds and Roles, if set, limit the search to those kinds and roles.
	Kinds []string
	Roles []Role
	// DNS is what the caller knows of the cluster's records. A spec in one of the stores overrides it.
	DNS DNS
	// Claimed is set if a listing has shown a record that the cluster's external-dns has claimed. Others may then lie
	// anywhere in the zone.
	Claimed bool
	// Snapshots decides which of a CSI driver's snapshots may be deleted.
	Snapshots SnapshotPolicies
	// Foreign, if set, selects the resources of another run's or a person's cluster with the same name. The sweeper
	// never deletes those. Once it has seen one other than a bucket, it deletes only resources with a run's tag,
	// because the rest could belong to either cluster.
	Foreign func(Resource) bool
	// HeldBy is the run that holds the cluster's lock and goes on using it, or "". That run's lock is not listed.
	HeldBy string
	// FollowsStores makes ListAndWiden also read the stores that the cluster's tags and buckets name.
	FollowsStores bool
	// Tolerate, if set, selects the gaps whose content the caller knows by other means. They become warnings.
	Tolerate func(Gap) bool
}

func (t Target) wants(k Kind) bool {
	return (t.Kinds == nil || slices.Contains(t.Kinds, k.Name)) && (t.Roles == nil || slices.Contains(t.Roles, k.Role))
}

// A Listing is what a cluster has in the account.
type Listing struct {
	// Owned is what a sweep would delete.
	Owned []Resource `json:"owned"`
	// Kept carries the cluster's tag or name, but may belong to someone else.
	Kept []Resource `json:"kept,omitempty"`
	// Unknown is what could not be read.
	Unknown Gaps `json:"unknown,omitempty"`
	// Warnings name the gaps that Target.Tolerate accepted.
	Warnings []string `json:"warnings,omitempty"`
	// DNS is Target.DNS, or what the cluster's spec says.
	DNS DNS `json:"-"`
	// Claimed is Target.Claimed, or what this listing has shown.
	Claimed bool `json:"-"`
	// Labels are Target.Labels, and the tags of the resources on which kops puts the cluster's cloud labels.
	Labels map[string]string `json:"-"`
}

// List returns what the cluster has now. If some kinds fail or are denied, it returns the rest with an *UnknownError.
func List(ctx context.Context, lister Lister, target Target) (Listing, error) {
	s, err := newSession(ctx, lister, target)
	if err != nil {
		return Listing{}, err
	}
	s.refresh(ctx, true)
	return s.listing(), s.listError()
}

// Evidence returns the resources whose tags show who owns the cluster.
func (l Listing) Evidence() []Resource {
	return slices.DeleteFunc(slices.Concat(l.Owned, l.Kept), func(r Resource) bool { return r.Unrelated })
}

// WithUnknownRegion returns the identities and DNS records of a cluster whose region the listing does not show. They
// are leftovers only if no region has that cluster. placedRuns are the runs whose region the caller knows and
// has listed, with "" for a run whose ID is unknown.
func (l Listing) WithUnknownRegion(placedRuns ...string) []Resource {
	maker := func(r Resource) string {
		switch info, marked := owner.Read(r.Tags); {
		case info.Run != "":
			return info.Run
		case marked:
			return "upstream's deployer"
		}
		return "a person"
	}
	placed := slices.Clone(placedRuns)
	for _, r := range l.Evidence() {
		if r.Region != "" && (r.Role == RoleGroup || r.Role == RoleNetwork || r.Role.holdsState()) {
			placed = append(placed, maker(r))
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Owned), func(r Resource) bool {
		if r.Role == RoleRecord {
			return len(placed) > 0
		}
		return r.Region != "" || r.Tags == nil || r.Role == RoleState || slices.Contains(placed, maker(r))
	})
}
