package gce

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"net/http"
	"strconv"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A lockObject is an owner.LockObject whose versions are generations.
type lockObject struct {
	api          *storage.Service
	bucket, name string
}

// Object returns the small object at url.
func (c *Storage) Object(url string) owner.LockObject {
	bucket, name, _ := SplitURL(url)
	return lockObject{c.api, bucket, name}
}

// Read implements owner.LockObject.
func (o lockObject) Read(ctx context.Context) (data []byte, generation string, err error) {
	data, err = withRetries(ctx, func(...googleapi.CallOption) ([]byte, error) {
		response, err := o.api.Objects.Get(o.bucket, o.name).Context(ctx).Download()
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		generation = response.Header.Get("X-Goog-Generation")
		return io.ReadAll(io.LimitReader(response.Body, 1<<20))
	})
	if statusOf(err) == http.StatusNotFound {
		err = fs.ErrNotExist
	}
	return data, generation, err
}

// Write implements owner.LockObject.
func (o lockObject) Write(ctx context.Context, data []byte, generation string) (string, error) {
	match, _ := strconv.ParseInt(generation, 10, 64) // 0 means that the object must not exist.
	written, err := withRetries(ctx, func(...googleapi.CallOption) (*storage.Object, error) {
		object := &storage.Object{Name: o.name, CacheControl: uncached}
		unbuffered := googleapi.ChunkSize(0) // By default, each upload allocates 16 MB.
		return o.api.Objects.Insert(o.bucket, object).IfGenerationMatch(match).Media(bytes.NewReader(data), unbuffered).Context(ctx).Do()
	})
	if statusOf(err) == http.StatusPreconditionFailed {
		return "", owner.ErrConflict
	}
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(written.Generation, 10), nil
}

// Delete implements owner.LockObject.
func (o lockObject) Delete(ctx context.Context) error {
	_, err := withRetries(ctx, done(o.api.Objects.Delete(o.bucket, o.name).Context(ctx).Do))
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}
