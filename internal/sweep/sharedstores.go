package sweep

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// KindState is every cloud's name for the kind that holds a cluster's files in a store.
const KindState = "store-entry"

// A LockingBucket is a Bucket with conditional writes. List fails with fs.ErrNotExist if the bucket is missing.
type LockingBucket interface {
	Bucket
	Object(key string) owner.LockObject
}

// SharedStores are the state stores of a cloud on which runs create none. They implement a Searcher's methods for stores.
type SharedStores struct {
	Scheme string
	// Open gets a store's URL without the scheme. prefix is "" or ends with a slash.
	Open func(ctx context.Context, location string) (bucket LockingBucket, prefix string, err error)
	// Check says why a spec is not that of a cluster in this account, or returns "".
	Check func(kops.Cluster) string
	// LockPrefix is that of StoreReader.
	LockPrefix string
}

// StoreScheme implements Searcher.
func (s SharedStores) StoreScheme() string { return s.Scheme }

// Lock implements Searcher.
func (s SharedStores) Lock(ctx context.Context, store, cluster string) (owner.LockObject, error) {
	location, ok := strings.CutPrefix(store, s.Scheme)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	bucket, prefix, err := s.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	return bucket.Object(prefix + s.LockPrefix + cluster + owner.LockSuffix), nil
}

// Each calls visit for each of the stores that is of this cloud. It returns a gap for each that exists and cannot be read.
func (s SharedStores) Each(ctx context.Context, stores []string, visit func(bucket Bucket, prefix string) error) (gaps Gaps) {
	for _, store := range union(stores) {
		location, ok := strings.CutPrefix(store, s.Scheme)
		if !ok {
			continue
		}
		bucket, prefix, err := s.Open(ctx, location)
		if err == nil {
			err = visit(bucket, prefix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			gaps = append(gaps, Gap{Kind: KindState, ID: store, Problem: err.Error(), Err: err})
		}
	}
	return gaps
}

// CheckSettings fails if a store's URL, or a variable that it needs, is wrong. It makes no call.
func (s SharedStores) CheckSettings(ctx context.Context, stores []string) error {
	gaps := s.Each(ctx, stores, func(Bucket, string) error { return nil })
	if len(gaps) > 0 {
		return gaps[0].Err
	}
	return nil
}

// Entries lists the kind KindState.
func (s SharedStores) Entries(ctx context.Context, scope *Scope) (found []Resource, err error) {
	reader := StoreReader{Cluster: scope.Cluster, HeldBy: scope.HeldBy, LockPrefix: s.LockPrefix, Check: s.Check}
	gaps := s.Each(ctx, scope.Stores, func(bucket Bucket, prefix string) error {
		entries, err := reader.Entries(ctx, bucket, prefix)
		if err == nil {
			found = append(found, entries...)
		}
		return err
	})
	return found, gaps.Err()
}

// Specs returns the target's specs, one from each store that has it, and adds what its locks hold to proofs. Its error is
// that of the first store that cannot be read.
func (s SharedStores) Specs(ctx context.Context, target Target, proofs *Proofs) (specs []kops.Cluster, err error) {
	gaps := s.Each(ctx, target.Stores, func(bucket Bucket, prefix string) error {
		data, _ := bucket.Read(ctx, prefix+s.LockPrefix+target.Cluster+owner.LockSuffix) // Entries reports a lock that cannot be read.
		lock := owner.ParseLock(data)
		proofs.Add(target.Cluster, lock.Tags(), lock.Proofs...)

		spec, err := ReadSpec(ctx, bucket, prefix+target.Cluster+"/"+SpecFile)
		if err == nil && s.Check(spec) == "" {
			specs = append(specs, spec)
		}
		return err
	})
	if len(gaps) > 0 {
		return specs, gaps[0].Err
	}
	return specs, nil
}

// ErrNoStore is in a gap of Clusters, since a mistyped store would hide every cluster.
var ErrNoStore = errors.New("the store does not exist")

// Clusters returns the run that made each cluster in the stores.
func (s SharedStores) Clusters(ctx context.Context, stores []string) (map[string]owner.RunInfo, Gaps) {
	clusters := map[string]owner.RunInfo{}
	gaps := s.Each(ctx, stores, func(bucket Bucket, prefix string) error {
		keys, err := bucket.List(ctx, prefix)
		if errors.Is(err, fs.ErrNotExist) {
			return ErrNoStore
		}
		for _, key := range keys {
			name, isSpec := strings.CutSuffix(strings.TrimPrefix(key, prefix), "/"+SpecFile)
			if !isSpec || strings.Contains(name, "/") {
				continue
			}
			spec, readErr := ReadSpec(ctx, bucket, key)
			if readErr == nil && s.Check(spec) == "" {
				clusters[name], _ = owner.Read(spec.Spec.CloudLabels)
			}
			if !errors.Is(readErr, fs.ErrNotExist) {
				err = cmp.Or(err, readErr)
			}
		}
		return err
	})
	return clusters, gaps
}
