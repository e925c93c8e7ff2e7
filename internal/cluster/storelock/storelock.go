// Package storelock locks a cluster's name with conditional writes to an object in a state store.
package storelock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
)

const (
	renewEvery = 4 * time.Second
	// staleAfter is how long a lock must stay unchanged before its holder is presumed dead. The waiting run
	// measures that time itself, so clock skew does not matter.
	staleAfter   = 20 * time.Second
	releaseLimit = 20 * time.Second
)

// ErrConflict means that the condition of a write did not hold.
var ErrConflict = errors.New("the object has changed")

// An Object is one key in a store that has conditional writes.
type Object interface {
	// Read returns fs.ErrNotExist if there is no object.
	Read(ctx context.Context) (data []byte, version string, err error)
	// Write replaces the given version, or with "" creates the object. Otherwise it returns ErrConflict.
	Write(ctx context.Context, data []byte, version string) (newVersion string, err error)
	Delete(ctx context.Context) error
}

// A HeldError means that a live run holds the lock.
type HeldError struct {
	Holder owner.RunInfo
}

func (e *HeldError) Error() string { return "run " + e.Holder.Run + " holds the lock" }

type lock struct {
	object  Object
	content owner.Lock
	version string
}

// Acquire takes the lock and renews it until release is called. ended names a run that is known
// to have ended, whose lock is taken over at once. release may be called more than once.
func Acquire(ctx context.Context, object Object, info owner.RunInfo, ended string) (release func() error, err error) {
	l := &lock{object: object, content: owner.Lock{RunInfo: info}}
	if err := l.take(ctx, ended); err != nil {
		if _, held := errors.AsType[*HeldError](err); !held && ctx.Err() != nil {
			_ = l.remove(ctx) // The write may have succeeded.
		}
		return nil, err
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	wg.Go(func() {
		for poll.Sleep(renewing, renewEvery) == nil {
			// Do not cancel a write on release: the store could still apply it after the lock is deleted.
			limited, cancel := poll.Within(context.WithoutCancel(ctx), releaseLimit)
			if holder, version, err := l.read(limited); err == nil && holder.Run == info.Run {
				l.version = version
				_ = l.write(limited) // The next renewal tries again.
			}
			cancel()
		}
	})
	return sync.OnceValue(func() error {
		stop()
		wg.Wait()
		return l.remove(ctx)
	}), nil
}

func (l *lock) take(ctx context.Context, ended string) error {
	for {
		err := l.write(ctx)
		if !errors.Is(err, ErrConflict) {
			return err
		}
		holder, version, err := l.read(ctx)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = poll.Sleep(ctx, time.Second)
		case err != nil && ctx.Err() == nil:
			return &HeldError{owner.RunInfo{Run: "unknown"}}
		case err != nil:
		case holder.Run == l.content.Run: // The SDK repeats a call whose answer was lost.
			l.version = version
			return nil
		case holder.Run == "" || holder.Run != ended:
			err = l.awaitStale(ctx, holder, version)
		}
		if err != nil {
			return err
		}
		l.version = version
	}
}

// awaitStale returns a *HeldError as soon as the holder renews or releases the lock.
func (l *lock) awaitStale(ctx context.Context, holder owner.RunInfo, version string) error {
	for start := time.Now(); time.Since(start) < staleAfter; {
		if err := poll.Sleep(ctx, time.Second); err != nil {
			return err
		}
		// A lock that cannot be read again is not known to be stale.
		if _, now, err := l.read(ctx); ctx.Err() == nil && (err != nil || now != version) {
			return &HeldError{holder}
		}
	}
	return context.Cause(ctx)
}

func (l *lock) read(ctx context.Context) (owner.RunInfo, string, error) {
	data, version, err := l.object.Read(ctx)
	var content owner.Lock
	_ = json.Unmarshal(data, &content) // A lock that does not parse has no holder, and goes stale.
	return content.RunInfo, version, err
}

func (l *lock) write(ctx context.Context) error {
	l.content.Renewals++
	data, err := json.Marshal(l.content)
	if err != nil {
		return err
	}
	l.version, err = l.object.Write(ctx, data, l.version)
	return err
}

// remove deletes the lock, unless another run has taken it over.
func (l *lock) remove(ctx context.Context) error {
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), releaseLimit)
	defer cancel()
	holder, _, err := l.read(ctx)
	if err == nil && holder.Run == l.content.Run {
		err = l.object.Delete(ctx)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("releasing the lock on the name: %w", err)
	}
	return nil
}
