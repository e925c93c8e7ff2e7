package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Provider is one cloud account, as the sweeper, the search for a cluster and the janitor use it.
type Provider interface {
	Lister
	Searcher
	KopsChecker
}

// A Lister lists and deletes the resources of one cluster.
type Lister interface {
	// Kinds returns the kinds in the order of deletion. Each List or Sweep calls it once, so the kinds may share a cache.
	Kinds(ctx context.Context) ([]Kind, error)
	// Classify returns the class of an error, and the cloud's code for it. kind is "" for a search of a whole region.
	Classify(kind string, err error) (class ErrorClass, code string)
}

// A Searcher finds clusters in the account. If some of its searches fail, a method returns the rest with Gaps as its error.
type Searcher interface {
	Account(ctx context.Context) (id string, err error)
	// Now returns the cloud's time.
	Now(ctx context.Context) (time.Time, error)
	// Lock returns the cluster's lock in a state store, or errors.ErrUnsupported if the store is not the cloud's.
	Lock(ctx context.Context, store, cluster string) (owner.LockObject, error)
	// StoreScheme starts the URL of each store that the provider can read, as "s3://" does.
	StoreScheme() string
	// SearchPermissions names the permissions that Locate needs, for an error message.
	SearchPermissions() string
	// LikelyRegions are those that a run may choose when the job names no zone.
	LikelyRegions(ctx context.Context) ([]string, error)
	// EnabledRegions are those that the account can use. It asks in the first of allowed, if any.
	EnabledRegions(ctx context.Context, allowed ...string) ([]string, error)
	// Locate returns those of the regions that have any resource of the cluster.
	Locate(ctx context.Context, cluster string, regions []string) ([]string, error)
	// Discover returns a target for each cluster in the regions, the global services and the stores.
	Discover(ctx context.Context, regions, stores []string) ([]Target, error)
	// Names is a quick Discover of the likely regions and the stores, which ignores what it cannot read. If prefix is
	// set, it adds the clusters in any region whose names start with it, and fails if it cannot list those.
	Names(ctx context.Context, prefix string, stores []string) (map[string]owner.RunInfo, error)
}

// ErrKopsWouldFail is in the error of NameCollisions if kops cannot delete the cluster in its present state.
var ErrKopsWouldFail = errors.New("kops would fail")

// A KopsChecker knows what `kops delete cluster` deletes and misses on this cloud.
type KopsChecker interface {
	// NameCollisions returns the IDs of other clusters' resources that kops would delete because
	// of their names. An error means that there may be more.
	NameCollisions(ctx context.Context, target Target) ([]string, error)
	FindBlockers(ctx context.Context, target Target) (Blockers, error)
	// DeletedByKops reports whether a successful `kops delete cluster` has deleted everything that the gap could hide.
	DeletedByKops(cluster string, gap Gap) bool
}

// Blockers say why `kops delete cluster` may be making no progress.
type Blockers struct {
	// Going is set while the cloud is deleting something that the other resources are waiting for.
	Going bool
	// Hidden are resources that block the deletion and that kops does not list.
	Hidden []Resource
	// InTheWay are in the cluster's network, and block it unless they go by themselves soon.
	InTheWay []Resource
}

// An ErrorClass says what a failed call means for the sweep.
type ErrorClass int

const (
	// Transient errors may go away when the call is repeated.
	Transient ErrorClass = iota
	// NotFound means that the resource does not exist.
	NotFound
	// Denied means that the credentials lack a permission.
	Denied
	// Protected means that the cloud refuses to delete the resource, whoever asks.
	Protected
	// Expired means that the credentials have expired.
	Expired
	// InUse means that another resource depends on this one.
	InUse
)
