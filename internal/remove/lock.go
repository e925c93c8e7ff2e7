package remove

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// announce notes the deletion in the cluster's lock, so that a call which is using the cluster gives the right cause.
// It fails only if the lock now forbids the deletion.
func (r *removal) announce(ctx context.Context) error {
	if r.KeepsName {
		return nil
	}
	var refusal error
	err := r.changeLocks(ctx, func(lock *owner.Lock) error {
		refusal = errors.Join(refusal, r.cluster.CheckLock(*lock))
		lock.DeletedBy = r.By
		if prover, ok := r.cluster.Sweeper.(sweep.Prover); ok {
			lock.Proofs = prover.ProofsOf(r.cluster.Target.Cluster, lock.Run)
		}
		return refusal
	})
	if errors.Is(err, find.ErrLockTaken) {
		refusal = err
	}
	if refusal != nil {
		return fmt.Errorf("%s is not deleted after all, since %w", r.cluster.Target.Cluster, refusal)
	}
	if err != nil {
		klog.V(1).Infof("announcing the deletion: %s", step.OneLine(err.Error()))
	}
	return nil
}

// withdraw lets calls use the cluster again, after a deletion that has deleted nothing.
func (r *removal) withdraw(ctx context.Context) {
	// The deletion's own error is the one to report.
	_ = r.changeLocks(ctx, func(lock *owner.Lock) error {
		lock.DeletedBy = ""
		return nil
	})
}

var errCallersLock = errors.New("the caller holds the lock for its own cluster")

// changeLocks changes each lock that the verdict covers. It returns find.ErrLockTaken if another run has taken one since the listing.
func (r *removal) changeLocks(ctx context.Context, change func(*owner.Lock) error) error {
	c := r.cluster
	for _, resource := range c.Owned {
		if resource.Lock == nil || c.Excludes(resource.Lock.Evidence()) {
			continue
		}
		object, err := c.Sweeper.Lock(ctx, resource.Store, c.Target.Cluster)
		if err != nil {
			return err
		}
		_, err = owner.UpdateLock(ctx, object, func(lock *owner.Lock) error {
			switch {
			case !c.Excludes(lock.Evidence()):
				return change(lock)
			case r.Run != nil && lock.Run == r.Run.Resolved.RunInfo.Run:
				return errCallersLock
			}
			return find.ErrLockTaken
		})
		if err != nil && !errors.Is(err, errCallersLock) {
			return err
		}
	}
	return nil
}
