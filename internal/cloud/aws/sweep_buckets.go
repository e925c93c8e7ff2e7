package aws

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// newestBuckets is how many of the newest buckets have their tags read, in case an interrupted run created
// only its buckets. A bucket's name does not identify the cluster.
const newestBuckets = 16

// otherBucketLimit keeps another job's bucket, whose region may be down, from holding up a run.
const otherBucketLimit = 10 * time.Second

// runBuckets returns the buckets that e2e runs have made, the newest first.
func runBuckets(ctx context.Context, cfg aws.Config) ([]types.Bucket, error) {
	buckets, err := allPages(ctx, s3.NewListBucketsPaginator(s3.NewFromConfig(cfg), &s3.ListBucketsInput{
		Prefix: aws.String(owner.BucketPrefix), MaxBuckets: aws.Int32(1000),
	}), func(p *s3.ListBucketsOutput) []types.Bucket { return p.Buckets })
	slices.SortStableFunc(buckets, func(a, b types.Bucket) int { return aws.ToTime(b.CreationDate).Compare(aws.ToTime(a.CreationDate)) })
	return buckets, err
}

// ownBuckets returns the run buckets that the caller or the cluster's tags name.
func (s *scope) ownBuckets() []string {
	names := slices.Clone(s.Buckets)
	for _, info := range s.Runs {
		names = append(names, info.StateBucket(), info.DiscoveryBucket())
	}
	return names
}

// namedBuckets returns ownBuckets, plus the stores that are named like a run's bucket.
func (s *scope) namedBuckets() []string {
	names := s.ownBuckets()
	for _, store := range s.Stores {
		if bucket, _, _ := SplitS3(store); owner.IsRunBucket(bucket) {
			names = append(names, bucket)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// listBuckets reports a gap with an ID if it cannot read a bucket that it knows by name, and a gap without an
// ID if the search for other buckets fails.
func listBuckets(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	buckets, searchErr := runBuckets(ctx, s.cfg)
	if IsDenied(searchErr) {
		// Credentials that may create a bucket are not always allowed to list all buckets.
		for _, name := range s.namedBuckets() {
			buckets = append(buckets, types.Bucket{Name: &name})
		}
	} else if searchErr != nil {
		return nil, searchErr
	}
	var found []sweep.Resource
	var gaps sweep.Gaps
	// The newest buckets may include just one of a run's two. Its tags name the other, which the next round reads.
	read := map[string]bool{}
	for due := s.dueBuckets(buckets, read); len(due) > 0; due = s.dueBuckets(buckets, read) {
		named := s.namedBuckets()
		resources, errs := parallel.Map(newestBuckets, due, func(b types.Bucket) (sweep.Resource, error) {
			if slices.Contains(named, aws.ToString(b.Name)) {
				return s.inspectBucket(ctx, b)
			}
			ctx, cancel := poll.Within(ctx, otherBucketLimit)
			defer cancel()
			return s.inspectBucket(ctx, b)
		})
		for i, r := range resources {
			name, err := aws.ToString(due[i].Name), errs[i]
			read[name] = true
			switch {
			case IsNotFound(err):
			case err != nil && !slices.Contains(s.namedBuckets(), name) && r.Tags == nil:
				searchErr = fmt.Errorf("%w %s: %w", sweep.ErrOtherBucket, name, err)
			case err != nil:
				gaps = append(gaps, newGap("", "", name, err))
			case s.owns(r):
				s.AddRun(r.Tags)
				found = append(found, r)
			}
		}
	}
	if searchErr != nil && len(s.ownBuckets()) == 0 {
		gaps = append(gaps, newGap("", "", "", searchErr))
	}
	return found, gaps.Err()
}

// dueBuckets returns the buckets that may be the cluster's and have not been read. all has the newest first.
func (s *scope) dueBuckets(all []types.Bucket, read map[string]bool) (due []types.Bucket) {
	named := s.namedBuckets()
	for i, bucket := range all {
		if name := aws.ToString(bucket.Name); (i < newestBuckets || slices.Contains(named, name)) && !read[name] && !s.isNotOwned(name) {
			due = append(due, bucket)
		}
	}
	return due
}

// inspectBucket describes a bucket. It sets the resource's Tags only if a run created the bucket for this cluster.
func (s *scope) inspectBucket(ctx context.Context, bucket types.Bucket) (r sweep.Resource, err error) {
	name := aws.ToString(bucket.Name)
	client := s3.NewFromConfig(inRegion(s.cfg, aws.ToString(bucket.BucketRegion)))
	if bucket.BucketRegion == nil {
		client, err = bucketClient(ctx, s.cfg, name)
		if err != nil {
			return r, err
		}
	}
	r = sweep.Resource{ID: name, Store: "s3://" + name, Region: client.Options().Region, Created: aws.ToTime(bucket.CreationDate), Delete: func(ctx context.Context) error {
		return deleteBucket(ctx, client, name)
	}}
	tags, err := bucketTags(ctx, client, name)
	owned, _ := ownership(tags, s.Cluster)
	unfinished := len(tags) == 0 && slices.Contains(s.Buckets, name)
	if err != nil || !unfinished && (!owned || owner.Run(tags) == "") {
		return r, err
	}
	err = s.reader().DescribeBucket(ctx, Bucket{client, "s3://", name}, &r)
	r.Tags = tags
	if unfinished && len(r.Objects) == 0 {
		r.Tags = OwnedTags(s.Cluster)
	}
	return r, err
}

func deleteBucket(ctx context.Context, client *s3.Client, bucket string) error {
	// Each listing starts from the beginning, because a page marker may name a version that was just deleted.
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
	return ErrorOf(client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &bucket}))
}

func deleteObjects(ctx context.Context, client *s3.Client, bucket string, objects []types.ObjectIdentifier) error {
	for batch := range slices.Chunk(objects, 1000) {
		out, err := client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &bucket, Delete: &types.Delete{Objects: batch, Quiet: aws.Bool(true)}})
		if err != nil {
			return err
		}
		if len(out.Errors) > 0 { // The call succeeds even if every object fails.
			first := out.Errors[0]
			return fmt.Errorf("deleting %s: %w", aws.ToString(first.Key), &smithy.GenericAPIError{Code: aws.ToString(first.Code), Message: aws.ToString(first.Message)})
		}
	}
	return nil
}
