package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// renewTick is how often the wrapper reads the records. It asks Boskos or the cloud only when a renewal is due.
	renewTick = time.Second
	// mostAhead bounds a renewal, so that the cluster of a wrapper that was killed soon expires.
	mostAhead = time.Hour
	// retryPause follows a renewal that has failed.
	retryPause = 30 * time.Second
)

// keepRenewing keeps the script's leases and clusters from expiring, until stop is called.
func (w *wrapper) keepRenewing() (stop func()) {
	ctx, cancel := context.WithCancel(w.shutdown.cleanup)
	var renewers sync.WaitGroup
	for _, renew := range []func(context.Context) error{w.renewLeases, w.renewClusters} {
		renewers.Go(func() {
			for pause := renewTick; poll.Sleep(ctx, pause) == nil; {
				pause = renewTick
				err := renew(ctx)
				if err != nil && ctx.Err() == nil {
					klog.Warning(step.OneLine(err.Error()))
					pause = retryPause
				}
			}
		})
	}
	return func() {
		cancel()
		renewers.Wait()
	}
}

// renewLeases leaves a lease to a call that is running.
func (w *wrapper) renewLeases(ctx context.Context) (err error) {
	w.server.BetweenCalls(func() {
		ctx, cancel := poll.Within(ctx, boskos.QuickLimit+time.Second)
		defer cancel()
		for _, call := range w.server.Calls() {
			if call.Creates || call.Builds {
				err = errors.Join(err, run.RenewLease(ctx, record.Open(call.Environ), record.KeyOf(call.Environ), call.LeasePause))
			}
		}
	})
	return err
}

func (w *wrapper) renewClusters(ctx context.Context) error {
	var errs []error
	for _, c := range w.clusters() {
		ahead := min(c.up.Lifetime/2, mostAhead)
		// Up shows its use in the cluster's lock.
		if c.Kept || c.UpUnfinished || c.isLost || time.Until(c.RunInfo.Expires) > ahead {
			continue
		}
		err := adopt(c.up)
		if err == nil {
			_, err = inventory.Extend(ctx, record.Open(c.up.Environ), c.Record, inventory.Extension{By: max(ahead, time.Second)})
		}
		if err != nil && w.server.IsIdle() { // A call that is running may be deleting it.
			errs = append(errs, fmt.Errorf("renewing the expiry of %s: %w", c.Cluster, err))
		}
	}
	return errors.Join(errs...)
}
