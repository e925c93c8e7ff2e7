// Package cloud is what the deployer needs of a cloud, besides kops.
package cloud

import (
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Cloud is one provider. Making one, and the methods without a context, have no side effects.
type Cloud interface {
	Traits() Traits
	// Defaults are the flags of `kops create cluster` for machines of arch, unless the job gives its own.
	Defaults(arch string) kops.Flags
	// Stores returns the stores of a run that is given none.
	Stores(stamp owner.Stamp) (state, discovery Store)
	PickZones(ctx context.Context, request ZoneRequest) ([]string, error)
	// CreateStore may be called again for a store that it made.
	CreateStore(ctx context.Context, store Store, cluster Cluster) error
	// DeleteStore deletes a store that CreateStore made, with its content. One that is gone is no error.
	DeleteStore(ctx context.Context, url string, cluster Cluster) error
	// StoreIsGone reports whether the cloud says, definitely, that a store does not exist.
	StoreIsGone(ctx context.Context, url string) (bool, error)
}

// Traits are the plain facts in which clouds differ.
type Traits struct {
	// SSHUser is the login, where the image does not decide it.
	SSHUser string
	// KeyPrefix starts the variables PREFIX_SSH_PRIVATE_KEY_FILE and PREFIX_SSH_PUBLIC_KEY_FILE.
	KeyPrefix string
	// JobLabel is the label in which upstream's deployer names the job.
	JobLabel string
	// BadInLabel matches what a label's value may not hold.
	BadInLabel *regexp.Regexp
	// MaxLabel and MaxName are the longest label value and cluster name.
	MaxLabel, MaxName int
}

// PlainLabels is for clouds whose own rules are looser than those of kops' --cloud-labels.
var PlainLabels = regexp.MustCompile(`[^\w.:/+@-]`)

// A Store is a bucket for kops' state, for OIDC discovery, or for a staged build.
type Store struct {
	URL string
	// Create is set if the run makes the bucket, and Public if anyone may then read it.
	Create, Public bool
}

// A Cluster is what a run knows of its cluster. Any field but Name may be empty.
type Cluster struct {
	Name, Region string
	Stamp        owner.Stamp
	// Stores are the URLs of its stores, and OwnStores those that the run makes.
	Stores, OwnStores []string
}

// A ZoneRequest asks for zones of one region.
type ZoneRequest struct {
	Count        int
	MachineTypes []string
	// Seed makes the choice repeatable. If it is "", the choice is random.
	Seed string
}

// Shuffled returns the options in the order that the request's seed gives.
func Shuffled[T any](request ZoneRequest, options []T) []T {
	seed := rand.Uint64()
	if request.Seed != "" {
		hash := fnv.New64a()
		hash.Write([]byte(request.Seed))
		seed = hash.Sum64()
	}
	options = slices.Clone(options)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return options
}

// FixedStore is embedded by clouds whose state store exists already.
type FixedStore struct {
	URL string
}

// Stores returns the fixed store.
func (f FixedStore) Stores(owner.Stamp) (state, discovery Store) { return Store{URL: f.URL}, Store{} }

// CreateStore always fails.
func (FixedStore) CreateStore(context.Context, Store, Cluster) error { return errors.ErrUnsupported }

// DeleteStore always fails.
func (FixedStore) DeleteStore(context.Context, string, Cluster) error { return errors.ErrUnsupported }

// StoreIsGone never knows.
func (FixedStore) StoreIsGone(context.Context, string) (bool, error) { return false, nil }
