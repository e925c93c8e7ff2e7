package aws

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// listStoreEntries finds the cluster's files in each store, which kops leaves when it fails.
func listStoreEntries(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	var found []sweep.Resource
	var gaps sweep.Gaps
	stores := slices.Compact(slices.Sorted(slices.Values(s.Stores)))
	entries, errs := parallel.Map(readsAtOnce, stores, func(store string) ([]sweep.Resource, error) { return s.storeEntries(ctx, store) })
	for i, err := range errs {
		if err == nil {
			found = append(found, entries[i]...)
		} else if !IsNotFound(err) {
			gaps = append(gaps, newGap("", "", stores[i], err))
		}
	}
	return found, gaps.Err()
}

// storeEntries returns nothing for a store that is not in S3.
func (s *scope) storeEntries(ctx context.Context, store string) ([]sweep.Resource, error) {
	bucket, prefix, ok := SplitS3(store)
	if !ok {
		return nil, nil
	}
	client, err := bucketClient(ctx, s.cfg, bucket)
	if err != nil {
		return nil, err
	}
	return s.reader().Entries(ctx, Bucket{client, "s3://", bucket}, prefix)
}

func (s *scope) reader() sweep.StoreReader {
	return sweep.StoreReader{Cluster: s.Cluster, HeldBy: s.HeldBy, Tags: OwnedTags(s.Cluster), Check: func(spec kops.Cluster) string {
		if spec.Metadata.Name != s.Cluster || spec.Spec.CloudProvider != "aws" {
			return "its spec is not that of this AWS cluster"
		}
		return ""
	}}
}
