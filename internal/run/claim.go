package run

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A Claim is what a call holds to show others that the cluster is in use. The file lock covers the calls on this
// machine, and the lock in the state store those anywhere.
type Claim struct {
	state *State
	// unlockFile and use are nil unless the call holds them.
	unlockFile func()
	use        *owner.Use
	// replaced is the lock that Up has taken over, which goes back if Up creates nothing.
	replaced *owner.Lock
}

// LockFile keeps this machine's other calls from creating, upgrading or deleting the cluster. It returns
// record.ErrLocked if one of them still holds the lock after wait.
func (c *Claim) LockFile(ctx context.Context, wait time.Duration) (err error) {
	if c.unlockFile == nil {
		c.unlockFile, err = record.Lock(ctx, c.state.Records.NameLock(c.state.Plan.Name), wait)
	}
	return err
}

// UnlockFile does nothing if the file is not locked.
func (c *Claim) UnlockFile() {
	if c.unlockFile != nil {
		c.unlockFile()
		c.unlockFile = nil
	}
}

// EndChange is for the end of Up or Upgrade. Where the store has no lock, the file stays locked to show the use.
func (c *Claim) EndChange() {
	if c.HasLock() {
		c.UnlockFile()
	}
}

// HasLock reports whether the lock in the state store shows that this call is running.
func (c *Claim) HasLock() bool { return c.use != nil }

// Lock enters the call in the cluster's lock until Release. prepare may change the lock or refuse it, and Lock returns
// its error. The error is errors.ErrUnsupported if the store can hold no lock.
func (c *Claim) Lock(ctx context.Context, prepare func(*owner.Lock) error) error {
	s, sweeper := c.state, c.state.Capabilities().Sweeper
	if sweeper == nil {
		return errors.ErrUnsupported
	}
	object, err := sweeper.Lock(ctx, s.Record().StateStore, s.Plan.Name)
	if err != nil {
		return err
	}
	c.use, err = owner.StartUse(ctx, object, sweeper.Now, func(lock *owner.Lock) error {
		if s.Plan.Up && lock.Run != s.Record().RunInfo.Run {
			c.replaced = new(*lock)
		}
		return prepare(lock)
	})
	return err
}

// Check returns a *owner.LostError if the lock shows that another call has replaced or deleted the cluster.
func (c *Claim) Check(ctx context.Context) error {
	if c.use == nil {
		return nil
	}
	return c.use.Check(ctx)
}

// Release gives up both locks. An entry that it cannot remove before ctx ends lapses by itself.
func (c *Claim) Release(ctx context.Context) {
	defer c.UnlockFile()
	use, restore := c.use, c.replaced
	if use == nil {
		return
	}
	c.use = nil
	if c.state.Standing == OwnRun {
		restore = nil
	}
	err := poll.Detach(ctx, 0, func(ctx context.Context) error { return use.End(ctx, restore) })
	if err != nil {
		klog.V(1).Infof("leaving the cluster's lock: %s", step.OneLine(err.Error()))
	}
}
