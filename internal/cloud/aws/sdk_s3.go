package aws

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// SplitS3 splits s3://BUCKET/PATH. A path that is not empty ends with a slash.
func SplitS3(url string) (bucket, prefix string, ok bool) {
	rest, ok := strings.CutPrefix(url, "s3://")
	bucket, prefix, _ = strings.Cut(strings.TrimRight(rest, "/")+"/", "/")
	return bucket, prefix, ok && bucket != ""
}

// bucketClient returns a client in the bucket's own region, which S3 names even when it redirects or denies.
func bucketClient(ctx context.Context, cfg aws.Config, bucket string) (*s3.Client, error) {
	head, err := s3.NewFromConfig(cfg).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		return s3.NewFromConfig(inRegion(cfg, aws.ToString(head.BucketRegion))), nil
	}
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok && failed.Response != nil && !IsNotFound(err) {
		if region := failed.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
			return s3.NewFromConfig(inRegion(cfg, region)), nil
		}
	}
	return nil, err
}

// bucketTags returns an empty map for a bucket that has none.
func bucketTags(ctx context.Context, client *s3.Client, bucket string, options ...func(*s3.Options)) (map[string]string, error) {
	out, err := client.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: &bucket}, options...)
	if ErrorCode(err) == "NoSuchTagSet" {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, err
	}
	return TagMap(out.TagSet, func(t types.Tag) (*string, *string) { return t.Key, t.Value }), nil
}

// maxObject bounds what ReadObject holds in memory.
const maxObject = 8 << 20

// readObject returns a small object's content and its ETag.
func readObject(ctx context.Context, client *s3.Client, bucket, key string) (data []byte, etag string, err error) {
	object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if err != nil {
		return nil, "", err
	}
	defer object.Body.Close()
	data, err = io.ReadAll(io.LimitReader(object.Body, maxObject))
	return data, aws.ToString(object.ETag), err
}
