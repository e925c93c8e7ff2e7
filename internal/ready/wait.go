package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	// kopsRetry is the pause after kops disagrees with the other gates.
	kopsRetry    = 2 * time.Second
	explainLimit = 30 * time.Second
)

// Options say which gates must pass, and for how long.
type Options struct {
	// Limit bounds the whole wait. Zero asks each gate once, and ignores Settle and Count.
	Limit time.Duration
	// Retry, with no Limit, is how long a pass that fails is repeated.
	Retry time.Duration
	// Settle is how long every gate must keep passing.
	Settle time.Duration
	// Count, if not zero, replaces Settle: kops must pass that many times in a
	// row, Interval apart, with the other gates passing at each pass.
	Count    int
	Interval time.Duration
	// MaxUnready is how many workers, with their pods, may be unready across all gates.
	MaxUnready int
	// Skip names gates that are not checked, and Warn those that only warn.
	Skip, Warn []string
	// WatchShortages may be nil. Only a wait calls it, and not after Run has returned.
	WatchShortages ShortageWatcher
	// ReadBoots may be nil. Only a wait calls it, and not after Run has returned.
	ReadBoots BootReader
}

// Requires reports whether the cluster must pass the gate.
func (o Options) Requires(gate string) bool {
	return !slices.Contains(o.Skip, gate) && !slices.Contains(o.Warn, gate)
}

// plan returns the gates to poll, and the kops gate, which is checked only while those are passing.
func (c *checker) plan(options Options) (watched []gate, last gate) {
	watched = c.gates()
	for _, skipped := range watched {
		if !slices.Contains(options.Skip, skipped.name) {
			continue
		}
		for i, g := range watched {
			if slices.Contains(g.after, skipped.name) {
				watched[i].after = slices.Concat(g.after, skipped.after)
			}
		}
	}
	last = gate{name: Kops, check: c.checkKops}
	if slices.Contains(options.Skip, Kops) {
		last.check = nil
	}
	return slices.DeleteFunc(watched, func(g gate) bool { return slices.Contains(options.Skip, g.name) }), last
}

// Once returns the options for a single pass, which is repeated for up to retry if it fails.
func (o Options) Once(retry time.Duration) Options {
	o.Limit, o.Retry = 0, retry
	return o
}

// Run asks the gates, and returns the last answer of each. Its error is nil if the cluster is ready, and otherwise
// says what each failing gate was waiting for. A single pass' error holds a *Waiting unless the state is unknown.
func Run(ctx context.Context, cluster Cluster, options Options) ([]Answer, error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	c, err := newChecker(watching, cluster, options.MaxUnready)
	if err != nil {
		return nil, err
	}
	if options.Limit > 0 {
		c.optionalWait = min(optionalWait, options.Limit/10)
		c.watchShortages = options.WatchShortages
	}
	watched, last := c.plan(options)
	var watchers []watcher
	if options.ReadBoots != nil {
		watchers = append(watchers, c.watchBoots)
	}
	ask := func(ctx context.Context, watched []gate, last gate, options Options) ([]Answer, error) {
		return wait(ctx, watched, last, options, watchers...)
	}
	if options.Limit == 0 {
		ask = askUntilPassing
	}
	answers, err := ask(ctx, watched, last, options)
	tolerated := slices.Sorted(maps.Keys(c.unreadyBudget.tolerated()))
	if err == nil && len(tolerated) > 0 {
		klog.Warningf("--max-unready-nodes allows for these workers, which are not ready: %s", wording.List(tolerated, 10, ", "))
	}
	return answers, err
}

// A watcher runs beside the gates of a wait, and ends it by returning.
type watcher func(context.Context, *gateStatus, Options) error

func wait(ctx context.Context, watched []gate, last gate, options Options, watchers ...watcher) ([]Answer, error) {
	limited, cancel := poll.Within(ctx, options.Limit)
	defer cancel()
	running, stop := context.WithCancelCause(limited)
	b := newGateStatus(watched, options.Warn)
	var wg sync.WaitGroup
	for _, g := range watched {
		last.after = append(last.after, g.name)
		wg.Go(func() { stop(b.pollGate(running, g)) })
	}
	for _, watch := range watchers {
		wg.Go(func() { stop(watch(running, b, options)) })
	}
	err := b.settle(running, last, options)
	stop(nil)
	wg.Wait()
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = failure.Wrap(err, failure.Cause{Rule: failure.NotReadyInTime, Subject: options.Limit.Round(100 * time.Millisecond).String()})
	}
	gates := append(watched, last)
	var answers []Answer
	for _, g := range gates {
		if _, begun := b.spans[g.name]; begun {
			answers = append(answers, b.answerOf(g.name, b.answers[g.name]))
		}
	}
	return answers, b.conclude(ctx, gates, err)
}

// conclude ends the spans of the gates, and builds the error. stopped is why the wait ended, or nil if the cluster is ready.
func (b *gateStatus) conclude(ctx context.Context, gates []gate, stopped error) error {
	var reasons []string
	var causes []failure.Cause
	for _, g := range gates {
		answer := b.answers[g.name]
		span, begun := b.spans[g.name]
		switch {
		case answer == nil && g.name != Kops, !begun:
		case answer == nil:
			span.End(step.Passed, "")
		case errors.Is(answer, errNotChecked):
			span.End(step.Stopped, "an earlier gate was failing")
		case stopped == nil || !b.blocks(g.name, answer):
			span.End(step.Warned, describe(answer))
		case ctx.Err() != nil:
			span.End(step.Stopped, describe(answer))
			reasons = append(reasons, g.name+": "+describe(answer))
			causes = append(causes, failure.In(answer)...)
		default:
			reason, evidence := describe(answer), explain(ctx, g)
			if evidence != nil {
				reason += "\n  " + strings.TrimRight(strings.ReplaceAll(evidence.Error(), "\n", "\n    "), "\n ")
			}
			span.End(step.Failed, reason)
			reasons = append(reasons, g.name+": "+reason)
			causes = append(causes, failure.In(errors.Join(answer, evidence))...)
		}
	}
	if stopped == nil {
		return nil
	}
	text := cmp.Or(strings.Join(reasons, "\n"), fmt.Sprintf("the gates did not keep passing for long enough; they failed again %d times", b.regressions))
	return failure.Wrap(fmt.Errorf("the cluster is not ready: %w\n  %s", stopped, strings.ReplaceAll(text, "\n", "\n  ")), causes...)
}

func explain(ctx context.Context, g gate) error {
	if g.explain == nil {
		return nil
	}
	ctx, cancel := poll.Within(ctx, explainLimit)
	defer cancel()
	return g.explain(ctx)
}
