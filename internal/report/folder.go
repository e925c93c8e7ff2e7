package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// This file keeps the artifacts of several clusters apart. The directory itself holds the files of one cluster, its owner.
// Each other cluster has a folder beneath it.

// ownerFile names the directory's owner. Each call that writes to the directory holds a shared lock on it.
const ownerFile = ".cluster"

// A FolderRequest describes a call that needs a folder.
type FolderRequest struct {
	// Dir is the artifacts directory.
	Dir string
	// Fixed is set if the caller expects this call's files in Dir itself.
	Fixed   bool
	Cluster string
	// Guessed is set if neither a flag nor a record gives Cluster. Such a call becomes the owner only to keep
	// its files apart from a live cluster's.
	Guessed bool
	// IsLive reports whether a cluster has not been deleted.
	IsLive func(cluster string) bool
}

// A Folder is the folder of one call.
type Folder struct {
	Path string
	// Note tells a person which files are not in the usual place, or is "".
	Note string

	lock *os.File
}

// Release lets another cluster's call take the directory.
func (c Folder) Release() {
	if c.lock != nil {
		_ = c.lock.Close() // The process is about to exit, which releases the lock too.
	}
}

// TakeFolder chooses the call's folder, and moves an earlier owner's files out of it. The claim is usable even with an error.
func TakeFolder(ctx context.Context, r FolderRequest) (Folder, error) {
	lock, busy, err := lockOwnerFile(ctx, r.Dir)
	if err != nil {
		return Folder{Path: r.Dir}, err
	}
	claim := Folder{Path: r.Dir, lock: lock}
	content, err := io.ReadAll(io.LimitReader(lock, 1024))
	if err != nil {
		return claim, err
	}
	owner := strings.TrimSpace(string(content))
	switch {
	case owner == r.Cluster, r.Guessed && (owner == "" || !r.IsLive(owner) && !busy):
	case owner != "" && (busy || r.prefersOwnFolder(owner)):
		claim.Release()
		path := r.folderOf(r.Cluster)
		return Folder{Path: path, Note: fmt.Sprintf("this call's artifacts are in %s, since %s holds those of %s", path, r.Dir, owner)}, nil
	default:
		if owner != "" {
			claim.Note = fmt.Sprintf("the artifacts of %s have moved to %s", owner, r.folderOf(owner))
			err = swap(r.Dir, r.folderOf(owner), r.folderOf(r.Cluster), r.IsLive(owner))
		}
		_, writeErr := lock.WriteAt([]byte(r.Cluster+"\n"), 0)
		err = errors.Join(err, writeErr, lock.Truncate(int64(len(r.Cluster)+1)))
	}
	return claim, errors.Join(err, unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB))
}

// prefersOwnFolder keeps the files of each live cluster where its earlier calls said that they are.
func (r FolderRequest) prefersOwnFolder(owner string) bool {
	_, err := os.Stat(r.folderOf(r.Cluster))
	return !r.Fixed && (r.IsLive(owner) || err == nil && r.IsLive(r.Cluster))
}

// folderOf escapes the name, which may come from a kubeconfig or from the owner file.
func (r FolderRequest) folderOf(cluster string) string {
	name := url.PathEscape(cluster)
	if strings.HasPrefix(name, ".") {
		name = "_" + name
	}
	return filepath.Join(r.Dir, testresults.OtherClusters, name)
}

// lockOwnerFile takes an exclusive lock. If another call is running in dir, it takes a shared one and reports busy.
func lockOwnerFile(ctx context.Context, dir string) (file *os.File, busy bool, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, false, err
	}
	file, err = os.OpenFile(filepath.Join(dir, ownerFile), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, false, err
	}
	// A file system without locks gives another error, and then only calls that overlap can mix their files.
	busy = errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	for busy && errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		if err := poll.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, false, errors.Join(err, file.Close())
		}
	}
	return file, busy, nil
}

// DirOf returns the artifacts directory that a call's folder is, or lies in.
func DirOf(folder string) string {
	if parent := filepath.Dir(folder); filepath.Base(parent) == testresults.OtherClusters {
		return filepath.Dir(parent)
	}
	return folder
}

// RefusedFolder is for the report of an Up that has changed nothing, beside the folder of the cluster that has its name.
func RefusedFolder(folder string) string {
	return filepath.Join(DirOf(folder), testresults.OtherClusters, "refused")
}
