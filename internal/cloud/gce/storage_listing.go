package gce

import (
	"context"
	"fmt"
	"io/fs"

	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// Buckets returns the project's buckets.
func (c *Storage) Buckets(ctx context.Context, project string) ([]*storage.Bucket, error) {
	return allPages(ctx, c.api.Buckets.List(project).Pages, func(page *storage.Buckets) []*storage.Bucket { return page.Items })
}

// Policy returns a bucket's IAM policy, with any conditions.
func (c *Storage) Policy(ctx context.Context, bucket string) (*storage.Policy, error) {
	return withRetries(ctx, c.api.Buckets.GetIamPolicy(bucket).OptionsRequestedPolicyVersion(3).Context(ctx).Do)
}

// SetPolicy fails with status 412 if the policy has changed since it was read.
func (c *Storage) SetPolicy(ctx context.Context, bucket string, policy *storage.Policy) error {
	_, err := withRetries(ctx, c.api.Buckets.SetIamPolicy(bucket, policy).Context(ctx).Do)
	return err
}

// A storageBucket is a sweep.Bucket.
type storageBucket struct {
	client *Storage
	name   string
}

// Bucket returns the named bucket.
func (c *Storage) Bucket(name string) sweep.Bucket { return storageBucket{c, name} }

// URL implements sweep.Bucket.
func (b storageBucket) URL() string { return "gs://" + b.name }

// List implements sweep.Bucket.
func (b storageBucket) List(ctx context.Context, prefix string) ([]string, error) {
	return allPages(ctx, b.client.api.Objects.List(b.name).Prefix(prefix).Pages, func(page *storage.Objects) (keys []string) {
		for _, object := range page.Items {
			keys = append(keys, object.Name)
		}
		return keys
	})
}

// Read implements sweep.Bucket.
func (b storageBucket) Read(ctx context.Context, key string) ([]byte, error) {
	data, _, err := lockObject{b.client.api, b.name, key}.Read(ctx)
	if isDenied(err) {
		err = fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return data, err
}

// Delete implements sweep.Bucket.
func (b storageBucket) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := (lockObject{b.client.api, b.name, key}).Delete(ctx); err != nil {
			return fmt.Errorf("deleting %s/%s: %w", b.URL(), key, err)
		}
	}
	return nil
}
