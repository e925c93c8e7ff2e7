// Package poll retries and sleeps until a context ends.
package poll

import (
	"context"
	"errors"
	"fmt"
	"time"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that a retry will not fix.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// Until calls try until it returns nil or a Permanent error, pausing between calls.
// If ctx ends first, the error holds both the reason and the last real failure.
func Until(ctx context.Context, pause time.Duration, try func(context.Context) error) error {
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if cause := Sleep(ctx, pause); cause != nil {
			return fmt.Errorf("%w: %w", cause, last)
		}
	}
}

// For is Until with a time limit.
func For(ctx context.Context, limit, pause time.Duration, try func(context.Context) error) error {
	ctx, cancel := Within(ctx, limit)
	defer cancel()
	return Until(ctx, pause, try)
}

// Within is context.WithTimeout with a cause that says how long the limit was.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeoutError(limit))
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("gave up after %s", time.Duration(e).Round(100*time.Millisecond))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// Sleep waits for d, or returns the cause of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return context.Cause(ctx)
}
