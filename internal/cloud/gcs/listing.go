package gcs

import (
	"context"
	"fmt"
	"io/fs"

	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gcex"
)

// Buckets returns the project's buckets.
func (c *Client) Buckets(ctx context.Context, project string) ([]*storage.Bucket, error) {
	return gcex.All(ctx, c.api.Buckets.List(project).Pages, func(page *storage.Buckets) []*storage.Bucket { return page.Items })
}

// Policy returns a bucket's IAM policy, with any conditions.
func (c *Client) Policy(ctx context.Context, bucket string) (*storage.Policy, error) {
	return gcex.Retry(ctx, c.api.Buckets.GetIamPolicy(bucket).OptionsRequestedPolicyVersion(3).Context(ctx).Do)
}

// SetPolicy fails with status 412 if the policy has changed since it was read.
func (c *Client) SetPolicy(ctx context.Context, bucket string, policy *storage.Policy) error {
	_, err := gcex.Retry(ctx, c.api.Buckets.SetIamPolicy(bucket, policy).Context(ctx).Do)
	return err
}

// A Bucket is a statestore.Bucket.
type Bucket struct {
	client *Client
	name   string
}

// Bucket returns the named bucket.
func (c *Client) Bucket(name string) Bucket { return Bucket{c, name} }

// URL implements statestore.Bucket.
func (b Bucket) URL() string { return "gs://" + b.name }

// List implements statestore.Bucket.
func (b Bucket) List(ctx context.Context, prefix string) ([]string, error) {
	return gcex.All(ctx, b.client.api.Objects.List(b.name).Prefix(prefix).Pages, func(page *storage.Objects) (keys []string) {
		for _, object := range page.Items {
			keys = append(keys, object.Name)
		}
		return keys
	})
}

// Read implements statestore.Bucket.
func (b Bucket) Read(ctx context.Context, key string) ([]byte, error) {
	data, _, err := Object{b.client.api, b.name, key}.Read(ctx)
	if gcex.IsDenied(err) {
		err = fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return data, err
}

// Delete implements statestore.Bucket.
func (b Bucket) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := (Object{b.client.api, b.name, key}).Delete(ctx); err != nil {
			return fmt.Errorf("deleting %s/%s: %w", b.URL(), key, err)
		}
	}
	return nil
}
