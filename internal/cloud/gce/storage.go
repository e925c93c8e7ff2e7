package gce

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"
)

// A Storage uses Google's default credentials.
type Storage struct {
	api *storage.Service
}

// NewStorage honours STORAGE_EMULATOR_HOST, as Google's higher-level client does.
func NewStorage(ctx context.Context) (*Storage, error) {
	var options []option.ClientOption
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		options = []option.ClientOption{option.WithEndpoint(host + "/storage/v1/"), option.WithoutAuthentication()}
	}
	api, err := newClient(ctx, storage.NewService, options...)
	return &Storage{api}, err
}

// SplitURL splits gs://BUCKET/PATH.
func SplitURL(url string) (bucket, path string, ok bool) {
	rest, ok := strings.CutPrefix(url, "gs://")
	bucket, path, _ = strings.Cut(rest, "/")
	return bucket, path, ok && bucket != ""
}

func done(call func(...googleapi.CallOption) error) func(...googleapi.CallOption) (struct{}, error) {
	return func(...googleapi.CallOption) (struct{}, error) { return struct{}{}, call() }
}

// Labels returns a bucket's labels.
func (c *Storage) Labels(ctx context.Context, bucket string) (map[string]string, error) {
	found, err := withRetries(ctx, c.api.Buckets.Get(bucket).Context(ctx).Do)
	if err != nil {
		return nil, fmt.Errorf("reading the bucket %s: %w", bucket, err)
	}
	return found.Labels, nil
}

// CreateBucket fails with status 409 if the name is taken. An empty location means the US multi-region.
func (c *Storage) CreateBucket(ctx context.Context, project string, bucket storage.Bucket) error {
	// An organisation's policy may require uniform access, and kops sets ACLs on each object without it.
	bucket.IamConfiguration = &storage.BucketIamConfiguration{UniformBucketLevelAccess: &storage.BucketIamConfigurationUniformBucketLevelAccess{Enabled: true}}
	_, err := withRetries(ctx, c.api.Buckets.Insert(project, &bucket).Context(ctx).Do)
	if err != nil {
		return fmt.Errorf("creating the bucket %s: %w", bucket.Name, err)
	}
	return nil
}

// MakePublic lets anyone read a bucket's objects.
func (c *Storage) MakePublic(ctx context.Context, bucket string) error {
	policy, err := withRetries(ctx, c.api.Buckets.GetIamPolicy(bucket).Context(ctx).Do)
	if err == nil {
		policy.Bindings = append(policy.Bindings, &storage.PolicyBindings{Role: "roles/storage.objectViewer", Members: []string{"allUsers"}})
		_, err = withRetries(ctx, c.api.Buckets.SetIamPolicy(bucket, policy).Context(ctx).Do)
	}
	if err != nil {
		return fmt.Errorf("making the bucket %s public: %w", bucket, err)
	}
	return nil
}

// DeleteBucket deletes a bucket with every version of every object.
func (c *Storage) DeleteBucket(ctx context.Context, bucket string) error {
	for {
		page, err := withRetries(ctx, c.api.Objects.List(bucket).Versions(true).Context(ctx).Do)
		if err != nil {
			return fmt.Errorf("listing the bucket %s: %w", bucket, err)
		}
		for _, object := range page.Items {
			_, err := withRetries(ctx, done(c.api.Objects.Delete(bucket, object.Name).Generation(object.Generation).Context(ctx).Do))
			if err != nil && statusOf(err) != http.StatusNotFound {
				return fmt.Errorf("deleting gs://%s/%s: %w", bucket, object.Name, err)
			}
		}
		if page.NextPageToken == "" {
			break
		}
	}
	if _, err := withRetries(ctx, done(c.api.Buckets.Delete(bucket).Context(ctx).Do)); err != nil && statusOf(err) != http.StatusNotFound {
		return fmt.Errorf("deleting the bucket %s: %w", bucket, err)
	}
	return nil
}

const uncached = "private, max-age=0, no-transform"

// Upload writes an object with caching disabled, so that nobody reads a stale version marker.
func (c *Storage) Upload(ctx context.Context, url string, content io.ReadSeeker) error {
	bucket, name, _ := SplitURL(url)
	_, err := withRetries(ctx, func(...googleapi.CallOption) (*storage.Object, error) {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
		object := &storage.Object{Name: name, CacheControl: uncached}
		return c.api.Objects.Insert(bucket, object).Media(content).Context(ctx).Do()
	})
	if err != nil {
		return fmt.Errorf("uploading %s: %w", url, err)
	}
	return nil
}

// CheckWritable returns an error if an object at url could not be replaced. It writes nothing.
func (c *Storage) CheckWritable(ctx context.Context, url string) error {
	bucket, _, _ := SplitURL(url)
	needed := []string{"storage.objects.create", "storage.objects.delete"}
	granted, err := withRetries(ctx, c.api.Buckets.TestIamPermissions(bucket, needed).Context(ctx).Do)
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusNotImplemented {
		// Either there is no such bucket, or the service has no IAM.
		_, err = withRetries(ctx, c.api.Objects.List(bucket).MaxResults(1).Context(ctx).Do)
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
