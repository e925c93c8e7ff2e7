// Package step runs the named parts of a verb and keeps a trace of them.
package step

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// A Step is one part of a verb.
type Step struct {
	Name string
	Do   func(context.Context) error
	// After names the steps, earlier in the list, that must end first.
	After []string
	// Omit leaves the step out. Those after it still wait for what it would have waited for.
	Omit bool
	// Commands, if set, returns the command lines that Do runs, for --dry-run.
	Commands func() []string
}

// errSibling is why steps stop when another one fails.
var errSibling = errors.New("another step failed")

// Run runs steps, each as soon as it may. The first failure stops the others and is returned.
func Run(ctx context.Context, steps ...Step) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var first error
	var once sync.Once
	err := schedule(steps, func(_ int, s Step) {
		err := context.Cause(ctx)
		if err == nil {
			err = s.run(ctx)
		}
		if err != nil {
			once.Do(func() { first = err })
			stop(errSibling)
		}
	})
	return errors.Join(err, first)
}

// RunAll is Run for clean-up: a failure skips nothing, and all are returned.
func RunAll(ctx context.Context, steps ...Step) error {
	errs := make([]error, len(steps))
	err := schedule(steps, func(i int, s Step) { errs[i] = s.run(ctx) })
	return errors.Join(append(errs, err)...)
}

func (s Step) run(ctx context.Context) error {
	if err := Do(ctx, s.Name, s.Do); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

func schedule(steps []Step, run func(int, Step)) error {
	done := make(map[string]chan struct{}, len(steps))
	for _, s := range steps {
		for _, name := range s.After {
			if done[name] == nil {
				return fmt.Errorf("step %q comes after %q, which is not listed before it", s.Name, name)
			}
		}
		done[s.Name] = make(chan struct{})
	}
	var wg sync.WaitGroup
	for i, s := range steps {
		wg.Go(func() {
			defer close(done[s.Name])
			for _, name := range s.After {
				<-done[name]
			}
			if !s.Omit {
				run(i, s)
			}
		})
	}
	wg.Wait()
	return nil
}

type warning struct{ error }

func (w warning) Unwrap() error { return w.error }

// Warn marks an error that is worth reporting and must not fail the job.
// A step that returns it ends as Warned, and counts as a success.
func Warn(err error) error {
	if err == nil {
		return nil
	}
	return warning{err}
}

type givenUp struct{ error }

func (g givenUp) Unwrap() error { return g.error }

// GiveUp marks an error from which the verb will recover by other steps. A step that returns it
// ends as Warned, but Run stops the others and returns the error.
func GiveUp(err error) error { return givenUp{err} }

// Do runs fn as one span in the trace of ctx, beneath the span that is running.
func Do(ctx context.Context, name string, fn func(context.Context) error) error {
	ctx, span := Begin(ctx, name)
	err := fn(ctx)
	_, warned := err.(warning) //nolint:errorlint // A failure that holds a warning is still a failure.
	_, gaveUp := err.(givenUp) //nolint:errorlint // As above.
	switch {
	case err == nil:
		span.End(Passed, "")
	case warned:
		span.End(Warned, err.Error())
		return nil
	case gaveUp:
		span.End(Warned, err.Error())
	case errors.Is(context.Cause(ctx), errSibling):
		span.End(Stopped, errSibling.Error())
	default:
		// Libraries report a bare "context canceled"; the cause says who cancelled.
		if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w: %w", cause, err)
		}
		span.fail(err)
	}
	return err
}
