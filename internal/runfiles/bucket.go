package runfiles

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// storageEndpoint serves both objects and listings.
const storageEndpoint = "https://storage.googleapis.com"

// An bucketFS is a read-only folder of a bucket. It is safe for concurrent use.
//
// Only a 404 gives fs.ErrNotExist. A bucket that may not be listed answers 403 for a missing object too, which gives
// fs.ErrPermission. A file that is stored with gzip encoding reads as plain text, so its size may differ from Stat's.
type bucketFS struct {
	*bucket
	root string
}

type bucket struct {
	// ctx is here because the methods of fs.FS take none.
	ctx            context.Context
	client         fetch.Client
	endpoint, name string
	// listings maps a folder to a function that lists it once.
	listings sync.Map
}

// openBucket returns the folder root of a bucket. Every call on it, and every read of its files, ends when ctx does.
func openBucket(ctx context.Context, client fetch.Client, endpoint, bucketName, root string) bucketFS {
	return bucketFS{&bucket{ctx: ctx, client: client, endpoint: endpoint, name: bucketName}, root}
}

// object returns the name in the bucket, which is empty for the top of the bucket.
func (f bucketFS) object(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", fs.ErrInvalid
	}
	return strings.TrimPrefix(path.Join("/", f.root, name), "/"), nil
}

// Open implements fs.FS.
func (f bucketFS) Open(name string) (fs.File, error) {
	file, err := f.open(name)
	return file, pathError("open", name, err)
}

func (f bucketFS) open(name string) (fs.File, error) {
	object, err := f.object(name)
	if err != nil {
		return nil, err
	}
	if name != "." {
		var body *fetch.Body
		body, err = f.client.Get(f.ctx, f.objectURL(object))
		if err == nil {
			return &file{Body: body, name: path.Base(name)}, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	entries, listErr := f.list(object)
	switch {
	case listErr == nil:
		return &folder{info: info{name: path.Base(name), isDir: true}, unread: slices.Clone(entries)}, nil
	case err != nil && errors.Is(listErr, fs.ErrPermission):
		return nil, err // There is no such file, and no folder can be opened.
	}
	return nil, listErr
}

// Stat implements fs.StatFS. One listing answers for all the names in a folder.
func (f bucketFS) Stat(name string) (fs.FileInfo, error) {
	found, err := f.stat(name)
	return found, pathError("stat", name, err)
}

func (f bucketFS) stat(name string) (fs.FileInfo, error) {
	if _, err := f.object(name); err != nil {
		return nil, err
	}
	if name == "." {
		return info{name: name, isDir: true}, nil
	}
	parent, _ := f.object(path.Dir(name)) // The parent of a valid name is valid.
	entries, listErr := f.list(parent)
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == path.Base(name) }); i >= 0 {
		return entries[i].Info()
	}
	if listErr == nil || errors.Is(listErr, fs.ErrNotExist) {
		return nil, fs.ErrNotExist
	}
	file, err := f.open(name)
	if err != nil {
		return nil, listErr // The name may be a folder.
	}
	defer file.Close()
	return file.Stat()
}

// ReadDir implements fs.ReadDirFS.
func (f bucketFS) ReadDir(name string) ([]fs.DirEntry, error) {
	object, err := f.object(name)
	if err != nil {
		return nil, pathError("list", name, err)
	}
	entries, err := f.list(object)
	return slices.Clone(entries), pathError("list", name, err)
}

// Sub implements fs.SubFS. Without it, fs.Sub would hide Stat.
func (f bucketFS) Sub(dir string) (fs.FS, error) {
	object, err := f.object(dir)
	if err != nil {
		return nil, pathError("sub", dir, err)
	}
	return bucketFS{f.bucket, object}, nil
}

func (b *bucket) objectURL(object string) string {
	// An escaped plus sign cannot be taken for a space.
	return b.endpoint + strings.ReplaceAll((&url.URL{Path: "/" + b.name + "/" + object}).EscapedPath(), "+", "%2B")
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
