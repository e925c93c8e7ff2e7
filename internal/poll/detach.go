package poll

import (
	"context"
	"fmt"
	"time"
)

// Detach calls do, and returns its error. If do is still running stopWait after ctx
// has ended, Run returns without it, so do must share nothing unguarded with the caller.
func Detach(ctx context.Context, stopWait time.Duration, do func(context.Context) error) error {
	result := make(chan error, 1)
	go func() { result <- do(ctx) }()
	waiting, cancel := Extend(ctx, stopWait)
	defer cancel()
	select {
	case err := <-result:
		return err
	case <-waiting.Done():
		return fmt.Errorf("left running: %w", context.Cause(ctx))
	}
}

// Extend returns a context that ends extra later than ctx, with the same cause.
// If ctx has ended already, the time counts from now.
func Extend(ctx context.Context, extra time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(extra):
			cancel(context.Cause(ctx))
		case <-extended.Done():
		}
	})
	return extended, func() { stop(); cancel(nil) }
}
