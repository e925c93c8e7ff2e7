package ready

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// errNotChecked is the answer of a gate that depends on a failing gate.
var errNotChecked = errors.New("not asked")

// A gateStatus holds each gate's latest answer.
type gateStatus struct {
	warnOnly []string

	mu      sync.Mutex
	answers map[string]error
	spans   map[string]step.Handle
	// regressions counts the times that a passing gate has started to fail.
	regressions int
	// changed is closed, and replaced, on each change between passing and failing.
	changed chan struct{}
}

func newGateStatus(gates []gate, warnOnly []string) *gateStatus {
	b := &gateStatus{warnOnly: warnOnly, answers: map[string]error{}, spans: map[string]step.Handle{}, changed: make(chan struct{})}
	for _, g := range gates {
		b.answers[g.name] = errNotChecked
	}
	return b
}

// blocks reports whether an answer keeps the cluster from being ready.
func (b *gateStatus) blocks(name string, answer error) bool {
	if w, ok := errors.AsType[*Waiting](answer); ok && w.optional {
		return false
	}
	return answer != nil && !errors.Is(answer, ErrNotAllowed) && !slices.Contains(b.warnOnly, name)
}

// state reports whether the named gates are passing. A gate that b does not track counts as passing.
func (b *gateStatus) state(names []string) (passing bool, regressions int, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !slices.ContainsFunc(names, func(name string) bool { return b.blocks(name, b.answers[name]) }), b.regressions, b.changed
}

// await returns once the named gates are passing, with the count of regressions so far.
func (b *gateStatus) await(ctx context.Context, names []string) (int, error) {
	for {
		passing, regressions, changed := b.state(names)
		if passing {
			return regressions, context.Cause(ctx)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// begin starts a gate's span when the gate is first checked.
func (b *gateStatus) begin(ctx context.Context, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, begun := b.spans[name]; !begun {
		_, b.spans[name] = step.Begin(ctx, name)
	}
}

func (b *gateStatus) record(name string, answer error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was := b.blocks(name, b.answers[name])
	is := b.blocks(name, answer)
	b.answers[name] = answer
	if was != is {
		if is {
			b.regressions++
		}
		close(b.changed)
		b.changed = make(chan struct{})
	}
	switch span := b.spans[name]; {
	case answer == nil:
		span.End(step.Passed, "")
	case !errors.Is(answer, errNotChecked):
		span.Waiting(describe(answer))
	}
}

func describe(answer error) string {
	if _, ok := errors.AsType[*Waiting](answer); ok {
		return answer.Error()
	}
	return "cannot tell: " + answer.Error()
}

// ask checks a gate once and records the answer, unless the wait has ended meanwhile.
func (b *gateStatus) ask(ctx context.Context, g gate) error {
	b.begin(ctx, g.name)
	answer := g.check(ctx)
	if ctx.Err() == nil {
		b.record(g.name, answer)
	}
	return answer
}

// pollGate checks a gate repeatedly. It returns when ctx ends, or when the gate fails permanently.
func (b *gateStatus) pollGate(ctx context.Context, g gate) error {
	for {
		if passing, _, _ := b.state(g.after); !passing {
			b.record(g.name, errNotChecked)
		}
		if _, err := b.await(ctx, g.after); err != nil {
			return err
		}
		answer := b.ask(ctx, g)
		if w, ok := errors.AsType[*Waiting](answer); ok && w.Hopeless && b.blocks(g.name, answer) {
			return errPermanent
		}
		pause := g.whilePassing
		if b.blocks(g.name, answer) {
			pause = g.whileFailing
		}
		if err := poll.Sleep(ctx, max(pause, time.Millisecond)); err != nil {
			return err
		}
	}
}

var errPermanent = errors.New("the cluster cannot become ready")
