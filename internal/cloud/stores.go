package cloud

import (
	"context"
	"errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Store is a bucket for kops' state, for OIDC discovery, or for a staged build.
type Store struct {
	URL string
	// Create is set if the run creates the bucket, and Public if anyone may then read it.
	Create, Public bool
	// OfKops is set if the bucket is the kOps project's own, which only its jobs in Prow may use by default.
	OfKops bool
}

// Stores are the stores of one run. Any may be zero.
type Stores struct {
	State, Discovery, Staging Store
	// Upstream is the URL of the state store that upstream's deployer creates for the same build, if that differs from State.
	Upstream string
}

// StoreNames are the parts from which a cloud builds the names of a run's buckets. Each is valid in a bucket's name.
type StoreNames struct {
	RunInfo owner.RunInfo
	Project string
	// Build is the start of BUILD_ID, or "". JobID is PROW_JOB_ID followed by at least 6 random characters.
	Build, JobID string
}

// FixedStore implements a Cloud's methods for stores, for a cloud on which kOps' jobs share one state store.
type FixedStore struct {
	URL string
}

// Stores returns the fixed store.
func (f FixedStore) Stores(StoreNames) Stores {
	return Stores{State: Store{URL: f.URL, OfKops: true}}
}

// CreateStore always fails.
func (FixedStore) CreateStore(context.Context, Store, Cluster) error { return errors.ErrUnsupported }

// StoreIsGone always returns false, since it cannot check.
func (FixedStore) StoreIsGone(context.Context, string) (bool, error) { return false, nil }
