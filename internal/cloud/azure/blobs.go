package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	// lockPrefix starts no cluster's name. kops lists a cluster's folder without the final slash, and refuses to
	// delete it if another key starts with the name.
	lockPrefix = "_"
	maxBlob    = 8 << 20
)

// accountName keeps a URL from a tag from sending the token to another host.
var accountName = regexp.MustCompile(`^[a-z0-9]{3,24}$`)

// openStore takes ACCOUNT/CONTAINER/PATH.
func (m *memory) openStore(_ context.Context, location string) (sweep.LockingBucket, string, error) {
	account, rest, _ := strings.Cut(strings.TrimRight(location, "/")+"/", "/")
	name, prefix, _ := strings.Cut(rest, "/")
	if !accountName.MatchString(account) || name == "" {
		return nil, "", cloud.SettingError("KOPS_STATE_STORE is %s%s, and not %[1]sACCOUNT/CONTAINER", scheme, location)
	}
	credential, err := m.credential()
	if err != nil {
		return nil, "", err
	}
	client, err := container.NewClient("https://"+account+".blob.core.windows.net/"+name, credential, &container.ClientOptions{ClientOptions: clientOptions})
	return bucket{client, scheme + account + "/" + name}, prefix, err
}

// A bucket is a container.
type bucket struct {
	client *container.Client
	url    string
}

func (b bucket) URL() string { return b.url }

func (b bucket) List(ctx context.Context, prefix string) ([]string, error) {
	pager := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix})
	keys, err := allPages(ctx, pager, func(page container.ListBlobsFlatResponse) (keys []string) {
		for _, item := range page.Segment.BlobItems {
			keys = append(keys, *item.Name)
		}
		return keys
	})
	return keys, asFileError(err)
}

func (b bucket) Read(ctx context.Context, key string) ([]byte, error) {
	data, _, err := b.Object(key).Read(ctx)
	return data, err
}

func (b bucket) Delete(ctx context.Context, keys ...string) error {
	const atOnce = 8
	_, errs := parallel.Map(atOnce, keys, func(key string) (struct{}, error) { return struct{}{}, b.Object(key).Delete(ctx) })
	return cmp.Or(errs...)
}

func (b bucket) Object(key string) owner.LockObject { return object{b.client.NewBlockBlobClient(key)} }

// An object is an owner.LockObject whose versions are ETags.
type object struct{ client *blockblob.Client }

func (o object) Read(ctx context.Context) ([]byte, string, error) {
	response, err := o.client.DownloadStream(ctx, nil)
	if err != nil {
		return nil, "", asFileError(brief(err))
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBlob))
	return data, string(ptr.Deref(response.ETag, "")), err
}

func (o object) Write(ctx context.Context, data []byte, etag string) (string, error) {
	condition := blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(etag))}
	if etag == "" {
		condition = blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	}
	options := &blockblob.UploadOptions{AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &condition}}
	response, err := o.client.Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
	if bloberror.HasCode(err, bloberror.ConditionNotMet, bloberror.BlobAlreadyExists, bloberror.BlobNotFound) {
		return "", owner.ErrConflict
	}
	return string(ptr.Deref(response.ETag, "")), brief(err)
}

func (o object) Delete(ctx context.Context) error {
	_, err := o.client.Delete(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil
	}
	return brief(err)
}

func asFileError(err error) error {
	failed, _ := errors.AsType[apiError](err)
	switch failed.status {
	case http.StatusNotFound:
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case http.StatusForbidden:
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return err
}
