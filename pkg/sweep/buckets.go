package sweep

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// newestBuckets is how many buckets have their tags read on the chance that an
// interrupted run made them and nothing else. Their names do not tell the cluster.
const newestBuckets = 16

// runBuckets returns the buckets that e2e runs have made, the newest first.
func runBuckets(ctx context.Context, cfg aws.Config) ([]types.Bucket, error) {
	buckets, err := awsx.All(ctx, s3.NewListBucketsPaginator(s3.NewFromConfig(cfg), &s3.ListBucketsInput{
		Prefix: aws.String(owner.BucketPrefix), MaxBuckets: aws.Int32(1000),
	}), func(p *s3.ListBucketsOutput) []types.Bucket { return p.Buckets })
	slices.SortStableFunc(buckets, func(a, b types.Bucket) int { return aws.ToTime(b.CreationDate).Compare(aws.ToTime(a.CreationDate)) })
	return buckets, err
}

// namedBuckets are those that the caller or the cluster's tags point to.
func (s *scope) namedBuckets() []string {
	names := slices.Clone(s.Buckets)
	for _, stamp := range s.stamps {
		names = append(names, stamp.StateBucket(), stamp.DiscoveryBucket())
	}
	for _, store := range s.Stores {
		bucket, _, _ := awsx.SplitS3(store)
		names = append(names, bucket)
	}
	return names
}

func listBuckets(ctx context.Context, s *scope) ([]Resource, error) {
	buckets, err := runBuckets(ctx, s.cfg)
	if awsx.IsDenied(err) && len(s.Buckets) > 0 {
		// Credentials that may make a bucket need not be allowed to list them all.
		for _, name := range s.Buckets {
			buckets = append(buckets, types.Bucket{Name: &name})
		}
	} else if err != nil {
		return nil, err
	}
	var found []Resource
	for i, bucket := range buckets {
		name := aws.ToString(bucket.Name)
		named := slices.Contains(s.namedBuckets(), name)
		if !named && i >= newestBuckets || s.isStranger(name) {
			continue
		}
		r, err := s.inspectBucket(ctx, bucket)
		if awsx.IsNotFound(err) || !named && awsx.IsDenied(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if s.claims(r) {
			// A run's two buckets may lie either side of the cut.
			if stamp, _ := owner.Read(r.Tags); stamp.Buckets != "" && !slices.Contains(s.stamps, stamp) {
				s.stamps = append(s.stamps, stamp)
			}
			found = append(found, r)
		}
	}
	return found, nil
}

// inspectBucket gives the bucket tags only if a run made it for this cluster.
func (s *scope) inspectBucket(ctx context.Context, bucket types.Bucket) (r Resource, err error) {
	name := aws.ToString(bucket.Name)
	client := s3.NewFromConfig(awsx.In(s.cfg, aws.ToString(bucket.BucketRegion)))
	if bucket.BucketRegion == nil {
		if client, err = awsx.BucketClient(ctx, s.cfg, name); err != nil {
			return r, err
		}
	}
	r = Resource{ID: name, Region: client.Options().Region, Created: aws.ToTime(bucket.CreationDate), remove: func(ctx context.Context) error {
		return deleteBucket(ctx, client, name)
	}}
	tags, err := awsx.BucketTags(ctx, client, name)
	owned, _ := ownership(tags, s.Cluster)
	unfinished := len(tags) == 0 && slices.Contains(s.Buckets, name)
	if err != nil || !unfinished && (!owned || owner.Run(tags) == "") {
		return r, err
	}
	top, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &name, Delimiter: aws.String("/")})
	if err != nil {
		return r, err
	}
	if r.Tags = tags; unfinished && len(top.Contents)+len(top.CommonPrefixes) == 0 {
		r.Tags = OwnedTags(s.Cluster)
	}
	for _, folder := range top.CommonPrefixes {
		_, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &name, Key: aws.String(*folder.Prefix + "config")})
		switch {
		case awsx.IsNotFound(err):
		case err != nil:
			return r, err
		case *folder.Prefix == s.Cluster+"/":
			r.HasSpec = true
		default:
			r.Problem = "it holds the state of another cluster, in " + *folder.Prefix
		}
	}
	return r, nil
}

func deleteBucket(ctx context.Context, client *s3.Client, bucket string) error {
	// Each page is asked for from the start: a marker may name a version that is gone.
	for truncated := true; truncated; {
		page, err := client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &bucket})
		if err != nil {
			return err
		}
		var objects []types.ObjectIdentifier
		for _, v := range page.Versions {
			objects = append(objects, types.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId})
		}
		for _, m := range page.DeleteMarkers {
			objects = append(objects, types.ObjectIdentifier{Key: m.Key, VersionId: m.VersionId})
		}
		if err := deleteObjects(ctx, client, bucket, objects); err != nil {
			return err
		}
		truncated = aws.ToBool(page.IsTruncated)
	}
	return awsx.Err(client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &bucket}))
}

func deleteObjects(ctx context.Context, client *s3.Client, bucket string, objects []types.ObjectIdentifier) error {
	for batch := range slices.Chunk(objects, 1000) {
		out, err := client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &bucket, Delete: &types.Delete{Objects: batch, Quiet: aws.Bool(true)}})
		if err != nil {
			return err
		}
		if len(out.Errors) > 0 { // The call succeeds even if every object fails.
			return fmt.Errorf("deleting %s: %s", aws.ToString(out.Errors[0].Key), aws.ToString(out.Errors[0].Message))
		}
	}
	return nil
}
