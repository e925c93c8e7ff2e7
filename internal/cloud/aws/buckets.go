package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// A new bucket and its settings take some seconds to become visible in S3.
const settleLimit, settlePause = 2 * time.Minute, 250 * time.Millisecond

const publicRead = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:%s:s3:::%s/*"}]}`

// storeIsFree reports whether the bucket at url does not exist, or is an e2e bucket of this cluster's name.
func (i *inspector) storeIsFree(ctx context.Context, url string) (bool, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return false, err
	}
	name, _, _ := SplitS3(url)
	client, err := bucketClient(ctx, cfg, name)
	var tags map[string]string
	if err == nil {
		tags, err = bucketTags(ctx, client, name)
	}
	switch {
	case IsNotFound(err):
		return true, nil
	case err != nil && !IsDenied(err):
		return false, fmt.Errorf("looking for the bucket %s: %w", name, err)
	}
	return owner.Run(tags) != "" && tags["KubernetesCluster"] == i.cluster.Name, nil
}

// CreateStore implements cloud.Cloud.
func (c *Cloud) CreateStore(ctx context.Context, store cloud.Store, cluster cloud.Cluster) error {
	cfg, err := c.Config(ctx, cluster.Region)
	if err != nil {
		return err
	}
	client := s3.NewFromConfig(cfg)
	name, _, _ := SplitS3(store.URL)
	// Ignore cancellation until the bucket is tagged: without tags, nothing shows that it belongs to the run.
	whole, cancel := poll.Within(context.WithoutCancel(ctx), settleLimit)
	defer cancel()
	if err := createBucket(whole, client, name); err != nil {
		return fmt.Errorf("creating the bucket %s: %w", name, err)
	}
	if err := tagBucket(whole, client, name, cluster); err != nil {
		return fmt.Errorf("tagging the bucket %s: %w", name, err)
	}
	if !store.Public {
		return nil
	}
	caller, err := callerIdentity(ctx, cfg)
	if err != nil {
		return err
	}
	if err := publishBucket(ctx, client, caller.Partition, name); err != nil {
		return fmt.Errorf("making the bucket %s public (if the account blocks that, set KOPS_DISCOVERY_STORE to a public bucket, or to nothing): %w", name, err)
	}
	return nil
}

// settle repeats call while it fails for a transient reason.
func settle(ctx context.Context, passes func(error) bool, call func(context.Context) error) error {
	return poll.For(ctx, settleLimit, settlePause, func(ctx context.Context) error {
		err := call(ctx)
		if IsNotFound(err) || ErrorCode(err) == "OperationAborted" || passes != nil && passes(err) {
			return err
		}
		return poll.Permanent(err)
	})
}

func createBucket(ctx context.Context, client *s3.Client, name string) error {
	input := &s3.CreateBucketInput{Bucket: &name}
	if region := client.Options().Region; region != "us-east-1" { // S3 rejects this region as a location constraint.
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	err := settle(ctx, nil, func(ctx context.Context) error { return ErrorOf(client.CreateBucket(ctx, input)) })
	if ErrorCode(err) == "BucketAlreadyOwnedByYou" { // The SDK repeats a call whose answer was lost.
		return nil
	}
	return err
}

func tagBucket(ctx context.Context, client *s3.Client, name string, cluster cloud.Cluster) error {
	tags := cluster.RunInfo.Tags()
	maps.Copy(tags, OwnedTags(cluster.Name))
	return putBucketTags(ctx, client, name, tags)
}

func putBucketTags(ctx context.Context, client *s3.Client, name string, tags map[string]string) error {
	tagging := &types.Tagging{}
	for key, value := range tags {
		tagging.TagSet = append(tagging.TagSet, types.Tag{Key: &key, Value: &value})
	}
	return settle(ctx, nil, func(ctx context.Context) error {
		return ErrorOf(client.PutBucketTagging(ctx, &s3.PutBucketTaggingInput{Bucket: &name, Tagging: tagging}))
	})
}

var errNotPublic = errors.New("S3 does not report it as public")

// publishBucket makes a bucket public, and waits until S3 reports it so. If kops found it private, it would
// fall back on object ACLs, which new buckets reject.
func publishBucket(ctx context.Context, client *s3.Client, partition, name string) error {
	err := settle(ctx, nil, func(ctx context.Context) error {
		return ErrorOf(client.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{
			Bucket: &name,
			PublicAccessBlockConfiguration: &types.PublicAccessBlockConfiguration{
				BlockPublicAcls: aws.Bool(true), IgnorePublicAcls: aws.Bool(true), BlockPublicPolicy: aws.Bool(false), RestrictPublicBuckets: aws.Bool(false),
			},
		}))
	})
	if err != nil {
		return err
	}
	err = settle(ctx, IsDenied, func(ctx context.Context) error {
		return ErrorOf(client.PutBucketPolicy(ctx, &s3.PutBucketPolicyInput{Bucket: &name, Policy: aws.String(fmt.Sprintf(publicRead, partition, name))}))
	})
	if err != nil {
		return err
	}
	return settle(ctx, func(err error) bool { return errors.Is(err, errNotPublic) }, func(ctx context.Context) error {
		status, err := client.GetBucketPolicyStatus(ctx, &s3.GetBucketPolicyStatusInput{Bucket: &name})
		if err == nil && (status.PolicyStatus == nil || !aws.ToBool(status.PolicyStatus.IsPublic)) {
			return errNotPublic
		}
		return err
	})
}

// StoreIsGone implements cloud.Cloud.
func (c *Cloud) StoreIsGone(ctx context.Context, url string) (bool, error) {
	cfg, err := c.Config(ctx, "")
	name, _, isS3 := SplitS3(url)
	if err != nil || !isS3 {
		return false, err
	}
	_, err = bucketClient(ctx, cfg, name)
	if IsNotFound(err) {
		return true, nil
	}
	return false, err
}
