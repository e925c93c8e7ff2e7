package boskos

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// validFor is how long a lease is assumed valid after a renewal. Boskos' reaper reclaims a resource that
	// has not been renewed for 30 minutes (--expire in boskos/cmd/reaper). The difference allows for the last
	// retries and for stopping the work.
	validFor = 25 * time.Minute
	// QuickLimit is the longest that Confirm takes while the last renewal is still valid.
	QuickLimit = 10 * time.Second
	// outagePause is the most time between renewals while they fail.
	outagePause = 30 * time.Second
)

// ErrUnconfirmed means that Boskos has not renewed the lease for so long that it may have expired.
var ErrUnconfirmed = errors.New("the lease cannot be confirmed")

// A Heartbeat renews a lease, and knows whether the resource may be used.
type Heartbeat struct {
	onEnd  func(error)
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	lease   Lease
	failing bool
	err     error
}

// StartHeartbeat renews lease at each interval until Stop. It calls onEnd whenever a renewal ends in ErrLost
// or ErrUnconfirmed, before Confirm returns that error.
func StartHeartbeat(ctx context.Context, lease Lease, interval time.Duration, onEnd func(error)) *Heartbeat {
	h := &Heartbeat{lease: lease, onEnd: onEnd, done: make(chan struct{})}
	ctx, h.cancel = context.WithCancel(ctx)
	go func() {
		defer close(h.done)
		for poll.Sleep(ctx, h.pause(interval)) == nil {
			if errors.Is(h.Confirm(ctx), ErrLost) {
				return
			}
		}
	}()
	return h
}

// Stop ends the renewals, and returns the lease as of the last one.
func (h *Heartbeat) Stop() Lease {
	h.cancel()
	<-h.done
	return h.current()
}

// Err is the result of the last renewal: nil, ErrLost or ErrUnconfirmed.
func (h *Heartbeat) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// Confirm renews the lease now. If Boskos does not answer, a recent renewal is enough. ErrLost is permanent,
// while a later call may clear ErrUnconfirmed.
func (h *Heartbeat) Confirm(ctx context.Context) error {
	err := h.Err()
	if !errors.Is(err, ErrLost) {
		asked := time.Now().UTC()
		err = h.renew(ctx)
		if err != nil && !errors.Is(err, ErrLost) && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = h.update(asked, err)
	}
	if err != nil {
		h.onEnd(err)
	}
	return err
}

// renew tries once while the last renewal is still valid, and otherwise retries for retryLimit.
func (h *Heartbeat) renew(ctx context.Context) error {
	return poll.For(ctx, retryLimit, retryPause, func(ctx context.Context) error {
		ctx, cancel := poll.Within(ctx, QuickLimit)
		defer cancel()
		err := h.current().change(ctx, "update", url.Values{"state": {"busy"}})
		if errors.Is(err, ErrLost) || h.current().timeLeft() > 0 {
			return poll.Permanent(err)
		}
		return err
	})
}

// update records the result of a renewal that began at asked.
func (h *Heartbeat) update(asked time.Time, err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasFailing := h.failing
	h.failing = err != nil
	switch {
	case errors.Is(h.err, ErrLost):
	case err == nil:
		h.lease.Renewed, h.err = asked, nil
	case errors.Is(err, ErrLost):
		h.err = InProject(h.lease.Name, err)
	case h.lease.timeLeft() <= 0:
		h.err = InProject(h.lease.Name, fmt.Errorf("%w: %w", ErrUnconfirmed, err))
	case !wasFailing:
		// The log may block, and must not delay the result.
		go klog.Warningf("Boskos did not renew the lease of %s, which holds for another %s: %s",
			h.lease.Name, h.lease.timeLeft().Round(time.Second), step.OneLine(err.Error()))
	}
	return h.err
}

// pause is the time until the next renewal, which is no later than the expiry of the last one.
func (h *Heartbeat) pause(interval time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failing {
		interval = min(interval, outagePause)
	}
	return min(interval, max(h.lease.timeLeft(), retryPause))
}

func (h *Heartbeat) current() Lease {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lease
}

// timeLeft goes by the wall clock, which unlike the monotonic one runs on while the machine sleeps.
func (l Lease) timeLeft() time.Duration { return time.Until(l.Renewed.Round(0).Add(validFor)) }
