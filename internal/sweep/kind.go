package sweep

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Kind is one type of resource.
type Kind struct {
	Name string
	// List returns the cluster's resources. One with a Problem is kept, and not deleted. If the error is Gaps,
	// the result is complete except for those gaps. After any other error the result is ignored.
	List func(context.Context, *Scope) ([]Resource, error)
	// After names the kinds, earlier in the list, that must be gone first.
	After []string
	// Slow is set if a resource still exists for a while after the call that deletes it.
	Slow bool
	// Global is set if the kind is listed once, and not in each region.
	Global bool
	Role   Role
}

// A Role is the function of a kind in a cluster. It affects the order of deletion, and who counts as the owner.
type Role int

// The roles. Most kinds have none.
const (
	RoleOther Role = iota
	// RoleGroup is a group that launches machines.
	RoleGroup
	RoleInstance
	// RoleNetwork is the network that holds the cluster.
	RoleNetwork
	// RoleIdentity is an identity that machines or pods run as.
	RoleIdentity
	// RoleRecord is the DNS records of one host.
	RoleRecord
	// RoleState is the cluster's folder in a state or discovery store.
	RoleState
	// RoleBucket is a bucket that a run created.
	RoleBucket
	// RoleTemplate is the template of a group, on a cloud where groups and networks have no tags.
	RoleTemplate
)

// OwnerRoles returns the roles whose tags show who owns a cluster.
func OwnerRoles() []Role {
	return []Role{RoleGroup, RoleNetwork, RoleIdentity, RoleState, RoleTemplate}
}

// isCompute is true for machines, which use their identities, records and volumes for as long as they run.
func (r Role) isCompute() bool { return r == RoleGroup || r == RoleInstance }

// holdsState is true for what is deleted only once everything else is known to be gone.
func (r Role) holdsState() bool { return r == RoleState || r == RoleBucket }

// A Scope is where a kind is listed: one region, or the global services.
type Scope struct {
	Target
	// Region is "" for the global services.
	Region string
	// Pass counts the times that the kinds have been listed. A cached answer is valid for one pass.
	Pass int
	// Runs are the runs in the tags of the cluster's other resources. They give the names of its buckets. Only
	// the global scope has them.
	Runs []owner.RunInfo
	// Addresses are those of the cluster's machines and load balancers, in lower case. Only the global scope has them.
	Addresses map[string]bool
}

// AddRun remembers the run in a resource's tags, if that run created buckets.
func (s *Scope) AddRun(tags map[string]string) {
	if run, _ := owner.Read(tags); run.Buckets != "" && !slices.Contains(s.Runs, run) {
		s.Runs = append(s.Runs, run)
	}
}

// An UnreadError is a failed listing of a kind that is known to include the resource ID.
type UnreadError struct {
	ID  string
	Err error
}

func (e UnreadError) Error() string { return e.Err.Error() }
func (e UnreadError) Unwrap() error { return e.Err }
