package aws

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// Lock implements sweep.Searcher.
func (p Sweeper) Lock(ctx context.Context, store, cluster string) (owner.LockObject, error) {
	bucket, prefix, ok := SplitS3(store)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	client, err := bucketClient(ctx, cfg, bucket)
	return object{client, bucket, prefix + cluster + owner.LockSuffix}, err
}

type object struct {
	client      *s3.Client
	bucket, key string
}

func (o object) Read(ctx context.Context) ([]byte, string, error) {
	data, etag, err := readObject(ctx, o.client, o.bucket, o.key)
	if IsNotFound(err) {
		err = fs.ErrNotExist
	}
	return data, etag, err
}

func (o object) Write(ctx context.Context, data []byte, etag string) (string, error) {
	input := &s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, Body: bytes.NewReader(data), IfMatch: &etag}
	if etag == "" {
		input.IfMatch, input.IfNoneMatch = nil, aws.String("*")
	}
	out, err := o.client.PutObject(ctx, input)
	if slices.Contains([]string{"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}, ErrorCode(err)) {
		return "", owner.ErrConflict
	}
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ETag), nil
}

func (o object) Delete(ctx context.Context) error {
	return ErrorOf(o.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key}))
}
