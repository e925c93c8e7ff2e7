package deployer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

const (
	// deletePause is how often kops retries what is blocked. Each round is only a few calls.
	deletePause = 2 * time.Second
	// stallCheck is how long kops may delete nothing before the cloud is asked why.
	stallCheck = 10 * time.Second
	// stallLimit allows for load balancers, whose network interfaces linger unseen.
	stallLimit = 3 * time.Minute
)

// deleteCluster gives kops the first go.
func (r *run) deleteCluster(ctx context.Context, target sweep.Target) error {
	if !r.sweeps() {
		return r.kopsDelete(ctx, r.kops(), target)
	}
	ctx, cancel := withinHalf(ctx)
	defer cancel()
	return step.Warn(r.kopsDelete(ctx, r.kops(), target))
}

// withinHalf leaves half of the time that ctx has for what follows.
func withinHalf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return poll.Within(ctx, time.Until(deadline)/2)
}

// kopsDelete is the one place that has kops delete. If the sweeper follows, a kops that is stuck is stopped.
func (r *run) kopsDelete(ctx context.Context, client kops.Client, target sweep.Target) error {
	if err := r.checkNamesakes(ctx, target); err != nil {
		if r.sweeps() {
			return fmt.Errorf("%w; the sweeper does it all", err)
		}
		return fmt.Errorf("%w; nothing was deleted, so run again with --sweep=%s", err, sweepDelete)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var deleted atomic.Int64
	count := func(lines []byte) { deleted.Add(int64(bytes.Count(lines, []byte("\tok\n")))) }
	if r.sweeps() {
		go func() { stop(r.watchForStall(ctx, target, &deleted)) }()
	}
	log := r.openLog("kops.log", "kops delete cluster")
	defer log.Close()
	err := client.Run(ctx, client.Delete(deletePause, r.DeleteTimeout), log.also(count), log.also(nil))
	if err != nil && !errors.Is(err, kops.ErrNoCluster) {
		return fmt.Errorf("kops delete: %w", err)
	}
	return nil
}

// checkNamesakes fails unless kops is sure to take no neighbour's queue or rule.
func (r *run) checkNamesakes(ctx context.Context, target sweep.Target) error {
	if r.aws == nil {
		return nil
	}
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return err
	}
	ids, err := sweep.Namesakes(ctx, cfg, target)
	if len(ids) > 0 {
		return fmt.Errorf("kops would also delete %s, which is not this cluster's", ids[0])
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether kops would also delete a neighbour's queues and rules: %w", err)
	}
	return nil
}

// watchForStall returns when kops is stuck. It lists only once, so what it has
// missed can block it until its time is up, while the sweeper could go on.
func (r *run) watchForStall(ctx context.Context, target sweep.Target, progress *atomic.Int64) error {
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return err
	}
	for moved, deleted := time.Now(), int64(0); poll.Sleep(ctx, stallCheck) == nil; {
		if now := progress.Load(); now != deleted {
			moved, deleted = time.Now(), now
			continue
		}
		switch holdup, err := sweep.FindHoldup(ctx, cfg, target); {
		case err == nil && holdup.Going:
			moved = time.Now()
		case len(holdup.Hidden) > 0 && deleted > 0:
			return fmt.Errorf("it is stuck, and cannot see %s", holdup.Hidden[0])
		case time.Since(moved) > stallLimit:
			return fmt.Errorf("it has deleted nothing for %s", stallLimit)
		}
	}
	return context.Cause(ctx)
}
