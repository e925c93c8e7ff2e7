package release

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// headStart is how many of the first pauses the named source has to itself.
	headStart = 3
)

// advanced marks the failure of an attempt that got further than any before it.
type advanced struct{ error }

func (a advanced) Unwrap() error { return a.error }

type source struct {
	url, host string
	tries     int
	// failures counts the tries since the source last made progress.
	failures int
	due      time.Time
	err      error
}

// firstOf calls try for the addresses until one succeeds, and returns that one.
// Each has its own backoff and they take turns, so a dead host cannot use up
// the time of the others.
func (t *transport) firstOf(ctx context.Context, wanted string, addresses []string, try func(ctx context.Context, address string) error) (string, error) {
	start := time.Now()
	giveUp := start.Add(t.retryWindow)
	var all []*source
	for i, address := range addresses {
		s := &source{url: address, due: start.Add(time.Duration(min(i, 1)) * headStart * t.FirstPause)}
		if u, err := url.Parse(address); err == nil {
			s.host = u.Host
		}
		all = append(all, s)
	}
	for live := slices.Clone(all); len(live) > 0; {
		s := slices.MinFunc(live, func(a, b *source) int { return a.due.Compare(b.due) })
		if live[0] != all[0] && s.tries == 0 {
			s.due = start // The named source has failed for good, so the mirrors need not wait.
		}
		if err := poll.Sleep(ctx, time.Until(s.due)); err != nil {
			return "", err
		}
		s.tries++
		s.err = try(ctx, s.url)
		if s.err == nil {
			t.deadHosts.Delete(s.host)
			return s.url, nil
		}
		if isDiskError(s.err) {
			return "", s.err
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if _, ok := errors.AsType[advanced](s.err); ok {
			s.failures, giveUp = 0, time.Now().Add(t.retryWindow)
		}
		if !t.reschedule(s, giveUp) {
			live = slices.DeleteFunc(live, func(other *source) bool { return other == s })
		}
		klog.V(2).Infof("%s: %s", display(s.url), step.OneLine(s.err.Error()))
	}
	failure := &Error{Wanted: wanted}
	for _, s := range all {
		failure.Attempts = append(failure.Attempts, Attempt{Source: display(s.url), Reason: s.err.Error(), Tries: s.tries})
	}
	return "", failure
}

// reschedule sets when a source that failed is due again, or reports that it has no tries left.
func (t *transport) reschedule(s *source, giveUp time.Time) bool {
	if fetch.IsPermanent(s.err) {
		return false
	}
	s.due = time.Now().Add(t.Pause(s.err, s.failures))
	s.failures++
	_, dead := t.deadHosts.Load(s.host)
	if dead || s.failures >= fetch.MaxTries || s.due.After(giveUp) {
		t.deadHosts.Store(s.host, true)
		return false
	}
	return true
}
