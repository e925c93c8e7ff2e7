package gce

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// clusterLabel says which cluster a run created a bucket for. Its value is ClusterHash, since the name may not fit in a label.
const clusterLabel = "kubetest2-kops-cluster"

// clusterHash is the value of ClusterLabel.
func clusterHash(cluster string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(cluster)))[:32]
}

func (s *session) reader(cluster string) sweep.StoreReader {
	return sweep.StoreReader{Cluster: cluster, Check: func(spec kops.Cluster) string {
		switch {
		case spec.Metadata.Name != cluster || spec.Spec.CloudProvider != "gce":
			return "its spec is not that of this GCE cluster"
		case spec.Spec.Project != s.Project:
			return "its cluster is in the project " + spec.Spec.Project
		}
		return ""
	}}
}

func (s *session) listStoreEntries(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	var gaps sweep.Gaps
	for _, store := range slices.Compact(slices.Sorted(slices.Values(scope.Stores))) {
		bucket, path, ok := SplitURL(store)
		if !ok {
			continue
		}
		reader := s.reader(scope.Cluster)
		reader.HeldBy = scope.HeldBy
		entries, err := reader.Entries(ctx, s.storage.Bucket(bucket), folderPrefix(path))
		if err != nil && !isNotFound(err) {
			gaps = append(gaps, sweep.Gap{ID: store, Err: err})
			continue
		}
		for _, entry := range entries {
			if entry.Tags != nil {
				entry.Tags = tagsOf(entry.Tags)
			}
			found = append(found, entry)
		}
	}
	return found, gaps.Err()
}

func folderPrefix(path string) string { return strings.TrimPrefix(strings.Trim(path, "/")+"/", "/") }

// stateBuckets returns the state stores that runs have created in the project. It leaves out their staging buckets,
// which belong to the lease.
func (s *session) stateBuckets(ctx context.Context) ([]*storage.Bucket, error) {
	buckets, err := s.storage.Buckets(ctx, s.Project)
	return slices.DeleteFunc(buckets, func(b *storage.Bucket) bool { return !isStateBucket(b) }), err
}

var stateBucketName = regexp.MustCompile(`-state-[a-z0-9-]{4}$`)

func isStateBucket(b *storage.Bucket) bool {
	return b.Labels[clusterLabel] != "" && owner.Run(b.Labels) != "" && stateBucketName.MatchString(b.Name)
}

func (s *session) listBuckets(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	var gaps sweep.Gaps
	buckets, err := s.stateBuckets(ctx)
	if isDenied(err) {
		// Credentials that may create a bucket are not always allowed to list all buckets.
		buckets, gaps = s.namedBuckets(ctx, scope.Buckets)
		if len(scope.Buckets) == 0 {
			gaps = append(gaps, sweep.Gap{Err: err})
		}
	} else if err != nil {
		return nil, err
	}
	for _, b := range buckets {
		// Discover calls a cluster after its bucket if the bucket is all there is, and empty.
		if b.Labels[clusterLabel] != clusterHash(scope.Cluster) && b.Name != scope.Cluster {
			continue
		}
		r := sweep.Resource{ID: b.Name, Store: "gs://" + b.Name, Tags: b.Labels, Region: strings.ToLower(b.Location), Delete: func(ctx context.Context) error {
			return s.storage.DeleteBucket(ctx, b.Name)
		}}
		r.Created, _ = time.Parse(time.RFC3339, b.TimeCreated) // Zero means unknown.
		if err := s.reader(scope.Cluster).DescribeBucket(ctx, s.storage.Bucket(b.Name), &r); err == nil {
			found = append(found, r)
		} else if !isNotFound(err) {
			gaps = append(gaps, sweep.Gap{ID: b.Name, Err: err})
		}
	}
	return found, gaps.Err()
}

func (s *session) namedBuckets(ctx context.Context, names []string) (buckets []*storage.Bucket, gaps sweep.Gaps) {
	for _, name := range names {
		labels, err := s.storage.Labels(ctx, name)
		if b := (&storage.Bucket{Name: name, Labels: labels}); isStateBucket(b) {
			buckets = append(buckets, b)
		} else if err != nil && !isNotFound(err) {
			gaps = append(gaps, sweep.Gap{ID: name, Err: err})
		}
	}
	return buckets, gaps
}

// Lock implements sweep.Searcher.
func (Sweeper) Lock(ctx context.Context, store, cluster string) (owner.LockObject, error) {
	if _, _, ok := SplitURL(store); !ok {
		return nil, errors.ErrUnsupported
	}
	client, err := NewStorage(ctx)
	if err != nil {
		return nil, err
	}
	return client.Object(store + "/" + cluster + owner.LockSuffix), nil
}
