package sweep

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const maxSpec = 8 << 20

// listStoreEntries finds the cluster's folder in each store, which kops leaves when it fails.
func listStoreEntries(ctx context.Context, s *scope) ([]Resource, error) {
	var found []Resource
	for _, store := range slices.Compact(slices.Sorted(slices.Values(s.Stores))) {
		bucket, prefix, ok := awsx.SplitS3(store)
		if !ok {
			continue
		}
		r, err := s.inspectEntry(ctx, bucket, prefix+s.Cluster+"/")
		if err != nil && !awsx.IsNotFound(err) {
			return nil, err
		}
		if err == nil && r.ID != "" {
			found = append(found, r)
		}
	}
	return found, nil
}

func (s *scope) inspectEntry(ctx context.Context, bucket, folder string) (Resource, error) {
	client, err := awsx.BucketClient(ctx, s.cfg, bucket)
	if err != nil {
		return Resource{}, err
	}
	objects, err := awsx.All(ctx, s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &folder}),
		func(p *s3.ListObjectsV2Output) []types.Object { return p.Contents })
	if err != nil || len(objects) == 0 {
		return Resource{}, err
	}
	r := Resource{ID: "s3://" + bucket + "/" + folder}
	var files, spec []types.ObjectIdentifier
	for _, object := range objects {
		if aws.ToString(object.Key) == folder+"config" {
			spec, r.HasSpec = append(spec, types.ObjectIdentifier{Key: object.Key}), true
		} else {
			files = append(files, types.ObjectIdentifier{Key: object.Key})
		}
	}
	// The spec goes last, since it says whose the folder is. Old versions are the bucket owner's to keep.
	r.remove = func(ctx context.Context) error {
		if err := deleteObjects(ctx, client, bucket, files); err != nil {
			return err
		}
		return deleteObjects(ctx, client, bucket, spec)
	}
	if !r.HasSpec {
		return r, nil
	}
	cluster, err := readSpec(ctx, client, bucket, folder+"config")
	r.Tags, r.Created, r.Region = maps.Clone(cluster.Spec.CloudLabels), cluster.Metadata.CreationTimestamp, cluster.Region()
	if r.Tags == nil {
		r.Tags = map[string]string{}
	}
	maps.Copy(r.Tags, OwnedTags(s.Cluster))
	if err == nil && (cluster.Metadata.Name != s.Cluster || cluster.Spec.CloudProvider != "aws") {
		r.Region, r.Problem = "", "its spec is not that of this AWS cluster"
	}
	return r, err
}

func readSpec(ctx context.Context, client *s3.Client, bucket, key string) (kops.Cluster, error) {
	var cluster kops.Cluster
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if err != nil {
		return cluster, err
	}
	defer object.Body.Close()
	data, err := io.ReadAll(io.LimitReader(object.Body, maxSpec))
	if err != nil {
		return cluster, fmt.Errorf("reading s3://%s/%s: %w", bucket, key, err)
	}
	_ = yaml.Unmarshal(data, &cluster) // A spec that does not parse names no cluster, and is kept.
	return cluster, nil
}
