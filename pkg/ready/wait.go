package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// kopsRetry is the pause after kops disagrees with the other gates.
	kopsRetry    = 2 * time.Second
	explainLimit = 30 * time.Second
)

// Options say how sure to be.
type Options struct {
	// Limit bounds the whole wait.
	Limit time.Duration
	// Settle is how long every gate must hold without a break.
	Settle time.Duration
	// Count, if not zero, replaces Settle: kops must pass that many times in a
	// row, Interval apart, while the other gates hold.
	Count    int
	Interval time.Duration
	// MaxUnready excuses that many workers, and their pods, from every gate.
	MaxUnready int
	// Skip names gates that are not asked, and Warn those that hold nothing up.
	Skip, Warn []string
}

// plan returns the gates to watch, and the kops gate, which is asked only while those are open.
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

// Wait returns once the cluster is ready and has stayed so. Its error says what each shut gate was waiting for.
func Wait(ctx context.Context, cluster Cluster, options Options) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	c, err := newChecker(watching, cluster, options.MaxUnready)
	if err != nil {
		return err
	}
	watched, last := c.plan(options)
	return wait(ctx, watched, last, options)
}

func wait(ctx context.Context, watched []gate, last gate, options Options) error {
	limited, cancel := poll.Within(ctx, options.Limit)
	defer cancel()
	running, stop := context.WithCancelCause(limited)
	b := newBoard(watched, options.Warn)
	var wg sync.WaitGroup
	for _, g := range watched {
		last.after = append(last.after, g.name)
		wg.Go(func() { stop(b.tend(running, g)) })
	}
	err := b.settle(running, last, options)
	stop(nil)
	wg.Wait()
	return b.conclude(ctx, append(watched, last), err)
}

// conclude closes the spans of the gates that are not open, and builds the error.
func (b *board) conclude(ctx context.Context, gates []gate, cause error) error {
	var reasons []string
	for _, g := range gates {
		answer := b.answers[g.name]
		span, begun := b.spans[g.name]
		switch {
		case answer == nil && g.name != Kops, !begun:
		case answer == nil:
			span.End(step.Passed, "")
		case errors.Is(answer, errUnasked):
			span.End(step.Stopped, "an earlier gate was shut")
		case cause == nil || !b.blocks(g.name, answer):
			span.End(step.Warned, describe(answer))
		case ctx.Err() != nil:
			span.End(step.Stopped, describe(answer))
			reasons = append(reasons, g.name+": "+describe(answer))
		default:
			reason := describe(answer) + explanation(ctx, g)
			span.End(step.Failed, reason)
			reasons = append(reasons, g.name+": "+reason)
		}
	}
	if cause == nil {
		return nil
	}
	text := cmp.Or(strings.Join(reasons, "\n"), fmt.Sprintf("the gates did not stay open for long enough; they shut again %d times", b.breaks))
	return fmt.Errorf("the cluster is not ready: %w\n  %s", cause, strings.ReplaceAll(text, "\n", "\n  "))
}

func explanation(ctx context.Context, g gate) string {
	if g.explain == nil {
		return ""
	}
	ctx, cancel := poll.Within(ctx, explainLimit)
	defer cancel()
	return strings.TrimRight("\n  "+strings.ReplaceAll(g.explain(ctx), "\n", "\n    "), "\n ")
}

// Check asks each gate once. It returns nil if the cluster is ready, a *Waiting
// if it is not, and any other error if that could not be told.
func Check(ctx context.Context, cluster Cluster, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c, err := newChecker(ctx, cluster, options.MaxUnready)
	if err != nil {
		return err
	}
	watched, last := c.plan(options)
	b := newBoard(nil, options.Warn)
	for _, g := range append(watched, last) {
		if g.check == nil {
			continue
		}
		if answer := g.check(ctx); b.blocks(g.name, answer) {
			return fmt.Errorf("%s: %w", g.name, answer)
		}
	}
	return nil
}
