package record

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// lockWait is far longer than any holder needs: each writes two small files.
const lockWait = 5 * time.Second

// ErrLocked means that another process on this machine holds a lock.
var ErrLocked = errors.New("another process holds the lock")

func makeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("keeping the run record (set XDG_STATE_HOME to a writable directory): %w", err)
	}
	return nil
}

// Lock locks a file until unlock is called or the process ends. It returns ErrLocked if that takes longer than wait.
func Lock(ctx context.Context, path string, wait time.Duration) (unlock func(), err error) {
	if err := makeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), wait)
	defer cancel()
	lock := flock.New(path)
	_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w on %s", ErrLocked, path)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s (set XDG_STATE_HOME to a local directory): %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}

// locked calls do only while it holds the lock on all records.
func (s Store) locked(ctx context.Context, do func() error) error {
	unlock, err := Lock(ctx, filepath.Join(s.root, ".lock"), lockWait)
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// NameLock is the file that a call locks while it creates or upgrades the cluster. It stays afterwards, since
// removing it would let two processes lock two files.
func (s Store) NameLock(cluster string) string {
	return filepath.Join(filepath.Dir(s.root), "locks", filepath.Base(cluster))
}
