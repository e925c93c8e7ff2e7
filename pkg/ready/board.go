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

// errUnasked is the answer of a gate that is behind a shut one.
var errUnasked = errors.New("not asked")

// A board holds each gate's latest answer.
type board struct {
	warnOnly []string

	mu      sync.Mutex
	answers map[string]error
	spans   map[string]step.Handle
	// breaks counts the times that an open gate has shut.
	breaks int
	// changed is closed, and replaced, on each change between open and shut.
	changed chan struct{}
}

func newBoard(gates []gate, warnOnly []string) *board {
	b := &board{warnOnly: warnOnly, answers: map[string]error{}, spans: map[string]step.Handle{}, changed: make(chan struct{})}
	for _, g := range gates {
		b.answers[g.name] = errUnasked
	}
	return b
}

// blocks reports whether an answer holds the cluster up.
func (b *board) blocks(name string, answer error) bool {
	return answer != nil && !errors.Is(answer, errNotAllowed) && !slices.Contains(b.warnOnly, name)
}

// state reports whether the named gates are open. One that is not on the board counts as open.
func (b *board) state(names []string) (open bool, breaks int, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !slices.ContainsFunc(names, func(name string) bool { return b.blocks(name, b.answers[name]) }), b.breaks, b.changed
}

// await returns once the named gates are open, with the count of breaks so far.
func (b *board) await(ctx context.Context, names []string) (int, error) {
	for {
		open, breaks, changed := b.state(names)
		if open {
			return breaks, context.Cause(ctx)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// begin starts a gate's span when it is first asked.
func (b *board) begin(ctx context.Context, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, begun := b.spans[name]; !begun {
		_, b.spans[name] = step.Begin(ctx, name)
	}
}

func (b *board) post(name string, answer error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, is := b.blocks(name, b.answers[name]), b.blocks(name, answer)
	b.answers[name] = answer
	if was != is {
		if is {
			b.breaks++
		}
		close(b.changed)
		b.changed = make(chan struct{})
	}
	switch span := b.spans[name]; {
	case answer == nil:
		span.End(step.Passed, "")
	case !errors.Is(answer, errUnasked):
		span.Waiting(describe(answer))
	}
}

func describe(answer error) string {
	if _, ok := errors.AsType[*Waiting](answer); ok {
		return answer.Error()
	}
	return "cannot tell: " + answer.Error()
}

// ask checks a gate once and posts the answer, unless the wait has ended meanwhile.
func (b *board) ask(ctx context.Context, g gate) error {
	b.begin(ctx, g.name)
	answer := g.check(ctx)
	if ctx.Err() == nil {
		b.post(g.name, answer)
	}
	return answer
}

// tend keeps a gate's answer current. It returns when ctx ends, or with an answer that is hopeless.
func (b *board) tend(ctx context.Context, g gate) error {
	for {
		if open, _, _ := b.state(g.after); !open {
			b.post(g.name, errUnasked)
		}
		if _, err := b.await(ctx, g.after); err != nil {
			return err
		}
		answer := b.ask(ctx, g)
		if w, ok := errors.AsType[*Waiting](answer); ok && w.Hopeless && b.blocks(g.name, answer) {
			return errHopeless
		}
		pause := g.whileOpen
		if b.blocks(g.name, answer) {
			pause = g.whileShut
		}
		if err := poll.Sleep(ctx, max(pause, time.Millisecond)); err != nil {
			return err
		}
	}
}

var errHopeless = errors.New("the cluster cannot become ready")
