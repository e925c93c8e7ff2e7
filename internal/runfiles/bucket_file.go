package runfiles

import (
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

type info struct {
	name     string
	size     int64
	modified time.Time
	isDir    bool
}

func (i info) Name() string { return i.name }
func (i info) Size() int64  { return i.size }
func (i info) IsDir() bool  { return i.isDir }
func (info) Sys() any       { return nil }

// ModTime is in whole seconds, as in an HTTP header.
func (i info) ModTime() time.Time { return i.modified.UTC().Truncate(time.Second) }

func (i info) Mode() fs.FileMode {
	if i.isDir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

type file struct {
	*fetch.Body
	name string
}

func (f *file) Stat() (fs.FileInfo, error) {
	// A header that is missing leaves a zero.
	size, err := strconv.ParseInt(f.Header.Get("X-Goog-Stored-Content-Length"), 10, 64)
	if err != nil {
		size, _ = strconv.ParseInt(f.Header.Get("Content-Length"), 10, 64)
	}
	modified, _ := http.ParseTime(f.Header.Get("Last-Modified"))
	return info{name: f.name, size: size, modified: modified}, nil
}

type folder struct {
	info   info
	unread []fs.DirEntry
}

func (f *folder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *folder) Read([]byte) (int, error)   { return 0, pathError("read", f.info.name, syscall.EISDIR) }
func (*folder) Close() error                 { return nil }

func (f *folder) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	entries := f.unread[:n:n]
	f.unread = f.unread[n:]
	return entries, nil
}
