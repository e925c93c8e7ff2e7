package aws

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Bucket is a sweep.LockingBucket in S3, or in another cloud's service that has its API.
type Bucket struct {
	Client       *s3.Client
	Scheme, Name string
}

// URL implements sweep.Bucket.
func (b Bucket) URL() string { return b.Scheme + b.Name }

// List implements sweep.Bucket.
func (b Bucket) List(ctx context.Context, prefix string) ([]string, error) {
	pages := s3.NewListObjectsV2Paginator(b.Client, &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: &prefix})
	isCut := false
	keys, err := allPages(ctx, pages, func(p *s3.ListObjectsV2Output) []string {
		isCut = aws.ToBool(p.IsTruncated)
		return each(p.Contents, func(o types.Object) *string { return o.Key })
	})
	switch {
	case IsNotFound(err):
		return nil, asFileError(err)
	case err == nil && isCut: // Some services give no token for the next page.
		return nil, fmt.Errorf("the list of %s/%s stops after %d keys", b.URL(), prefix, len(keys))
	}
	return keys, err
}

// Read implements sweep.Bucket.
func (b Bucket) Read(ctx context.Context, key string) ([]byte, error) {
	data, _, err := readObject(ctx, b.Client, b.Name, key)
	return data, asFileError(err)
}

// Delete implements sweep.Bucket.
func (b Bucket) Delete(ctx context.Context, keys ...string) error {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i, key := range keys {
		objects[i].Key = aws.String(key)
	}
	return deleteObjects(ctx, b.Client, b.Name, objects)
}

// Object implements sweep.LockingBucket.
func (b Bucket) Object(key string) owner.LockObject { return object{b.Client, b.Name, key} }

func asFileError(err error) error {
	switch {
	case IsNotFound(err):
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case IsDenied(err):
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return err
}
