package aws

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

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
	return s.reader().Entries(ctx, storeBucket{client, bucket}, prefix)
}

func (s *scope) reader() sweep.StoreReader {
	return sweep.StoreReader{Cluster: s.Cluster, HeldBy: s.HeldBy, Tags: OwnedTags(s.Cluster), Check: func(spec kops.Cluster) string {
		if spec.Metadata.Name != s.Cluster || spec.Spec.CloudProvider != "aws" {
			return "its spec is not that of this AWS cluster"
		}
		return ""
	}}
}

// A storeBucket is a sweep.Bucket.
type storeBucket struct {
	client *s3.Client
	name   string
}

func (b storeBucket) URL() string { return "s3://" + b.name }

func (b storeBucket) List(ctx context.Context, prefix string) ([]string, error) {
	return allPages(ctx, s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix}),
		func(p *s3.ListObjectsV2Output) []string {
			return each(p.Contents, func(o types.Object) *string { return o.Key })
		})
}

func (b storeBucket) Read(ctx context.Context, key string) ([]byte, error) {
	data, _, err := readObject(ctx, b.client, b.name, key)
	switch {
	case IsNotFound(err):
		return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case IsDenied(err):
		return nil, fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return data, err
}

func (b storeBucket) Delete(ctx context.Context, keys ...string) error {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i, key := range keys {
		objects[i].Key = aws.String(key)
	}
	return deleteObjects(ctx, b.client, b.name, objects)
}
