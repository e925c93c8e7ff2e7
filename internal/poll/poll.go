// Package poll is the one place that waits.
package poll

import (
	"context"
	"errors"
	"fmt"
	"time"
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error that waiting will not mend.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// Until calls try until it returns nil or a Final error, pausing between calls.
// If ctx ends first, the error holds both the reason and the last real failure.
func Until(ctx context.Context, pause time.Duration, try func(context.Context) error) error {
	var last error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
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
