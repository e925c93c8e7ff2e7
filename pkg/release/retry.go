package release

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	maxTries = 6
	// headStart is how many of the first pauses the named source has to itself.
	headStart = 3
)

// advanced marks the failure of an attempt that got further than any before it.
type advanced struct{ error }

func (a advanced) Unwrap() error { return a.error }

type source struct {
	url, host string
	tries     int
	// strikes counts the tries since the source last made progress.
	strikes int
	due     time.Time
	err     error
}

// firstOf calls try for the addresses until one succeeds, and returns that one.
// Each has its own backoff and they take turns, so a dead host cannot use up
// the time of the others.
func (c *Client) firstOf(ctx context.Context, wanted string, addresses []string, try func(ctx context.Context, address string) error) (string, error) {
	start := time.Now()
	giveUp := start.Add(c.timing.patience)
	var all []*source
	for i, address := range addresses {
		s := &source{url: address, due: start.Add(time.Duration(min(i, 1)) * headStart * c.timing.firstPause)}
		if u, err := url.Parse(address); err == nil {
			s.host = u.Host
		}
		all = append(all, s)
	}
	for live := slices.Clone(all); len(live) > 0; {
		s := slices.MinFunc(live, func(a, b *source) int { return a.due.Compare(b.due) })
		if live[0] != all[0] && s.tries == 0 {
			s.due = start // The named source is out, and its head start with it.
		}
		if err := poll.Sleep(ctx, time.Until(s.due)); err != nil {
			return "", err
		}
		s.tries++
		if s.err = try(ctx, s.url); s.err == nil {
			c.deadHosts.Delete(s.host)
			return s.url, nil
		}
		if isDiskError(s.err) {
			return "", s.err
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if _, ok := errors.AsType[advanced](s.err); ok {
			s.strikes, giveUp = 0, time.Now().Add(c.timing.patience)
		}
		if !c.reschedule(s, giveUp) {
			live = slices.DeleteFunc(live, func(other *source) bool { return other == s })
		}
		klog.V(2).Infof("%s: %s", display(s.url), step.Calm(s.err.Error()))
	}
	failure := &Error{Wanted: wanted}
	for _, s := range all {
		failure.Attempts = append(failure.Attempts, Attempt{Source: display(s.url), Reason: s.err.Error(), Tries: s.tries})
	}
	return "", failure
}

// reschedule sets when a source that failed is due again, or reports that it is out.
func (c *Client) reschedule(s *source, giveUp time.Time) bool {
	if isRefusal(s.err) {
		return false
	}
	pause := c.timing.firstPause << s.strikes
	pause -= rand.N(pause/4 + 1) // Parallel jobs should not return together.
	if status, ok := errors.AsType[*statusError](s.err); ok {
		pause = max(pause, status.retryAfter)
	}
	s.strikes++
	s.due = time.Now().Add(pause)
	_, dead := c.deadHosts.Load(s.host)
	if dead || s.strikes >= maxTries || s.due.After(giveUp) {
		c.deadHosts.Store(s.host, true)
		return false
	}
	return true
}
