package owner

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	renewEvery = 10 * time.Second
	// ValidFor is how long a call counts as running after it has renewed its entry.
	ValidFor = 40 * time.Second
)

// A Clock returns the cloud's time.
type Clock func(context.Context) (time.Time, error)

// A LostError says that another call has replaced or deleted the cluster, or has begun to.
type LostError struct{ What string }

func (e *LostError) Error() string { return e.What }

// A Use is one call's entry in a lock, which keeps the cluster from counting as abandoned.
type Use struct {
	object LockObject
	clock  Clock
	// call is the key of the entry, and run the run whose lock it is in.
	call, run string
	stop      func()
}

// StartUse enters the call in the lock, and renews the entry until End. Before that, prepare may change the lock or
// refuse it, as for UpdateLock.
func StartUse(ctx context.Context, object LockObject, clock Clock, prepare func(*Lock) error) (*Use, error) {
	u := &Use{object: object, clock: clock, call: rand.Text()[:8]}
	_, err := UpdateLock(ctx, object, func(lock *Lock) error {
		if err := prepare(lock); err != nil {
			return err
		}
		u.run = lock.Run
		return u.enter(ctx, lock)
	})
	if err != nil {
		return nil, err
	}

	renewing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	wg.Go(func() {
		for poll.Sleep(renewing, renewEvery) == nil {
			// The next renewal tries again, and Check reports a loss.
			_, _ = UpdateLock(renewing, object, func(lock *Lock) error { return u.enter(renewing, lock) })
		}
	})
	u.stop = func() {
		cancel()
		wg.Wait()
	}
	return u, nil
}

func (u *Use) enter(ctx context.Context, lock *Lock) error {
	if err := u.checkHeld(*lock); err != nil {
		return err
	}
	now, err := u.clock(ctx)
	if err != nil {
		return err
	}
	if lock.Calls == nil {
		lock.Calls = map[string]time.Time{}
	}
	maps.DeleteFunc(lock.Calls, func(_ string, until time.Time) bool { return until.Before(now) })
	lock.Calls[u.call] = now.Add(ValidFor).UTC()
	return nil
}

func (u *Use) checkHeld(lock Lock) error {
	switch {
	case lock.Run == "":
		return &LostError{"another call has deleted it"}
	case lock.Run != u.run:
		return &LostError{"the run " + lock.Run + " has replaced it"}
	case lock.DeletedBy != "":
		return &LostError{lock.DeletedBy + " has begun to delete it"}
	}
	return nil
}

var errUnchanged = errors.New("the lock stays as it is")

// Check returns a *LostError if the lock shows that the cluster is lost, and otherwise nil.
func (u *Use) Check(ctx context.Context) error {
	_, err := UpdateLock(ctx, u.object, func(lock *Lock) error { return errors.Join(u.checkHeld(*lock), errUnchanged) })
	if lost, ok := errors.AsType[*LostError](err); ok {
		return lost
	}
	return nil
}

// End removes the call's entry. If restore is not nil, it replaces the whole lock, for a run that created nothing.
func (u *Use) End(ctx context.Context, restore *Lock) error {
	u.stop()
	_, err := UpdateLock(ctx, u.object, func(lock *Lock) error {
		if lock.Run != u.run {
			return errUnchanged
		}
		delete(lock.Calls, u.call)
		if restore != nil {
			*lock = *restore
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}
