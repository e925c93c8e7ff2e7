// Package gcs is the little of Google Cloud Storage that the deployer needs.
package gcs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// A Client uses Google's default credentials.
type Client struct {
	api *storage.Service
}

// New honours STORAGE_EMULATOR_HOST, as Google's higher-level client does.
func New(ctx context.Context) (*Client, error) {
	var options []option.ClientOption
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		options = []option.ClientOption{option.WithEndpoint(host + "/storage/v1/"), option.WithoutAuthentication()}
	}
	api, err := storage.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, fmt.Errorf("no working Google credentials (set GOOGLE_APPLICATION_CREDENTIALS): %w", err)
	}
	return &Client{api}, nil
}

// Split splits gs://BUCKET/PATH.
func Split(url string) (bucket, path string, ok bool) {
	rest, ok := strings.CutPrefix(url, "gs://")
	bucket, path, _ = strings.Cut(rest, "/")
	return bucket, path, ok && bucket != ""
}

// Status returns the HTTP status in err, or 0.
func Status(err error) int {
	if failed, ok := errors.AsType[*googleapi.Error](err); ok {
		return failed.Code
	}
	return 0
}

// retry repeats a call after the failures that Google says to. The client does not.
func retry[T any](ctx context.Context, call func(...googleapi.CallOption) (T, error)) (result T, err error) {
	const tries = 6
	for try := 0; ; try++ {
		result, err = call()
		status := Status(err)
		passing := status == 0 || status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		if err == nil || !passing || try == tries-1 || poll.Sleep(ctx, time.Second/2<<try) != nil {
			return result, err
		}
	}
}

func done(call func(...googleapi.CallOption) error) func(...googleapi.CallOption) (struct{}, error) {
	return func(...googleapi.CallOption) (struct{}, error) { return struct{}{}, call() }
}

// Labels returns a bucket's labels.
func (c *Client) Labels(ctx context.Context, bucket string) (map[string]string, error) {
	found, err := retry(ctx, c.api.Buckets.Get(bucket).Context(ctx).Do)
	if err != nil {
		return nil, fmt.Errorf("reading the bucket %s: %w", bucket, err)
	}
	return found.Labels, nil
}

// CreateBucket fails with status 409 if the name is taken.
func (c *Client) CreateBucket(ctx context.Context, project, name string, labels map[string]string) error {
	if _, err := retry(ctx, c.api.Buckets.Insert(project, &storage.Bucket{Name: name, Labels: labels}).Context(ctx).Do); err != nil {
		return fmt.Errorf("creating the bucket %s: %w", name, err)
	}
	return nil
}

// MakePublic lets anyone read a bucket's objects.
func (c *Client) MakePublic(ctx context.Context, bucket string) error {
	policy, err := retry(ctx, c.api.Buckets.GetIamPolicy(bucket).Context(ctx).Do)
	if err == nil {
		policy.Bindings = append(policy.Bindings, &storage.PolicyBindings{Role: "roles/storage.objectViewer", Members: []string{"allUsers"}})
		_, err = retry(ctx, c.api.Buckets.SetIamPolicy(bucket, policy).Context(ctx).Do)
	}
	if err != nil {
		return fmt.Errorf("making the bucket %s public: %w", bucket, err)
	}
	return nil
}

// DeleteBucket deletes a bucket with every version of every object.
func (c *Client) DeleteBucket(ctx context.Context, bucket string) error {
	for {
		page, err := retry(ctx, c.api.Objects.List(bucket).Versions(true).Context(ctx).Do)
		if err != nil {
			return fmt.Errorf("listing the bucket %s: %w", bucket, err)
		}
		for _, object := range page.Items {
			_, err := retry(ctx, done(c.api.Objects.Delete(bucket, object.Name).Generation(object.Generation).Context(ctx).Do))
			if err != nil && Status(err) != http.StatusNotFound {
				return fmt.Errorf("deleting gs://%s/%s: %w", bucket, object.Name, err)
			}
		}
		if page.NextPageToken == "" {
			break
		}
	}
	if _, err := retry(ctx, done(c.api.Buckets.Delete(bucket).Context(ctx).Do)); err != nil && Status(err) != http.StatusNotFound {
		return fmt.Errorf("deleting the bucket %s: %w", bucket, err)
	}
	return nil
}

// Upload writes an object that no cache may keep, since a marker must never be read stale.
func (c *Client) Upload(ctx context.Context, url string, content io.ReadSeeker) error {
	bucket, name, _ := Split(url)
	_, err := retry(ctx, func(...googleapi.CallOption) (*storage.Object, error) {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		object := &storage.Object{Name: name, CacheControl: "private, max-age=0, no-transform"}
		return c.api.Objects.Insert(bucket, object).Media(content).Context(ctx).Do()
	})
	if err != nil {
		return fmt.Errorf("uploading %s: %w", url, err)
	}
	return nil
}

// CheckWritable returns an error if an object at url could not be replaced. It writes nothing.
func (c *Client) CheckWritable(ctx context.Context, url string) error {
	bucket, _, _ := Split(url)
	needed := []string{"storage.objects.create", "storage.objects.delete"}
	granted, err := retry(ctx, c.api.Buckets.TestIamPermissions(bucket, needed).Context(ctx).Do)
	if status := Status(err); status == http.StatusNotFound || status == http.StatusNotImplemented {
		// Either there is no such bucket, or the service has no IAM.
		_, err = retry(ctx, c.api.Objects.List(bucket).MaxResults(1).Context(ctx).Do)
		needed = nil
	}
	if err != nil {
		return fmt.Errorf("checking the bucket %s: %w", bucket, err)
	}
	for _, permission := range needed {
		if !slices.Contains(granted.Permissions, permission) {
			return fmt.Errorf("the credentials lack %s on the bucket %s", permission, bucket)
		}
	}
	return nil
}
