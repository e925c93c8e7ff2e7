package find

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// lookLimit keeps a cloud that does not answer from holding up a command that needs only the cluster.
const lookLimit = 20 * time.Second

var errNoLock = errors.New("the cluster has no lock")

// Use keeps the cluster from counting as abandoned until the call ends. It fails only if the run has lost its cluster.
func Use(ctx context.Context, s *run.State) error {
	if s.Claim.HasLock() || s.Plan.Up {
		return nil
	}
	ctx, cancel := poll.Within(ctx, 2*lookLimit)
	defer cancel()
	err := enter(ctx, s, false)
	_, isLost := errors.AsType[*owner.LostError](err)
	if err != nil && !isLost {
		// The cluster may be gone, or be in a store that the call does not know. Earlier releases leave no lock.
		if lost := checkStillThere(ctx, s); lost != nil {
			return lost
		}
		err = enter(ctx, s, s.Standing == run.OwnRun)
	}

	lost, isLost := errors.AsType[*owner.LostError](err)
	switch {
	case isLost:
		return lostError(s, lost.What)
	case errors.Is(err, errors.ErrUnsupported):
		_ = s.Claim.LockFile(ctx, time.Second) // If another call has it, that shows the use.
	case err != nil && !errors.Is(err, errNoLock):
		klog.Warningf("other calls cannot see that this one is using %s: %s", s.Plan.Name, step.OneLine(err.Error()))
	}
	return nil
}

// enter enters the call in the cluster's lock. If there is none, it makes one only if creates is set.
func enter(ctx context.Context, s *run.State, creates bool) error {
	own := s.Record().RunInfo
	return s.Claim.Lock(ctx, func(lock *owner.Lock) error {
		switch {
		case lock.Run == "" && !creates:
			return errNoLock
		case lock.Run == "":
			lock.RunInfo = own
		case s.Standing == run.OwnRun && lock.Run != own.Run:
			return &owner.LostError{What: "the run " + lock.Run + " has replaced it"}
		}
		return nil
	})
}

// CheckNotLost fails if another call has replaced or deleted the cluster. After a failure, it also looks at the cloud.
func CheckNotLost(ctx context.Context, s *run.State, failed bool) error {
	if lost := s.Claim.Check(ctx); lost != nil {
		return lostError(s, lost.Error())
	}
	if failed && s.Standing == run.OwnRun {
		return checkStillThere(ctx, s)
	}
	return nil
}

// checkStillThere looks for the cluster, and returns nil unless the run's own is known to be gone.
func checkStillThere(ctx context.Context, s *run.State) error {
	ctx, cancel := poll.Within(ctx, lookLimit)
	defer cancel()
	c, err := forCaller(ctx, s, s.Caller(), false)
	switch {
	case s.Standing != run.OwnRun:
		return nil
	case c.Other != nil && !c.IsLive():
		return lostError(s, "another cluster has replaced it, and "+c.Whose())
	case err == nil && !c.IsLive():
		return lostError(s, "it has been deleted")
	}
	return nil
}

func lostError(s *run.State, what string) error {
	return failure.Cause{Rule: failure.ClusterLost, Key: s.Plan.Name, Detail: what}.Errorf("the call lost its cluster %s: %s", s.Plan.Name, what)
}
