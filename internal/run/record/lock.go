package record

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
)

// lockWait is far longer than any holder needs: each writes one small file.
const lockWait = 5 * time.Second

// ErrNameLocked means that another process on this machine is using the cluster's name.
var ErrNameLocked = errors.New("another process holds the lock")

func makeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("keeping the run record (set XDG_STATE_HOME to a writable directory): %w", err)
	}
	return nil
}

// locked calls do only while it holds the lock on all records.
func (s Store) locked(ctx context.Context, do func() error) error {
	if err := makeDir(s.root); err != nil {
		return err
	}
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(s.root, ".lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s (end the process that holds it, or set XDG_STATE_HOME to a local directory): %w", lock.Path(), errors.Join(context.Cause(ctx), err))
	}
	return do()
}

// NameLock is the file that LockName locks. It stays afterwards, since removing it would let two processes lock two files.
func (s Store) NameLock(cluster string) string {
	return filepath.Join(filepath.Dir(s.root), "locks", filepath.Base(cluster))
}

// LockName takes the cluster's name on this machine, until unlock is called or the process ends. It does not wait.
func (s Store) LockName(cluster string) (unlock func(), err error) {
	lock := flock.New(s.NameLock(cluster))
	if err := makeDir(filepath.Dir(lock.Path())); err != nil {
		return nil, err
	}
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking %s (set XDG_STATE_HOME to a local directory): %w", lock.Path(), err)
	}
	if !locked {
		return nil, ErrNameLocked
	}
	return func() { _ = lock.Close() }, nil
}
