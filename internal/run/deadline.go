package run

import (
	"context"
	"time"
)

type deadlineKey struct{}

// WithDeadline tells the verbs when the driver will stop them. Unlike context.WithDeadline it cancels nothing,
// since the clean-up goes on after that time.
func WithDeadline(ctx context.Context, at time.Time) context.Context {
	return context.WithValue(ctx, deadlineKey{}, at)
}

// TimeLeft returns the time until the deadline, if the run has one.
func TimeLeft(ctx context.Context) (left time.Duration, limited bool) {
	at, limited := ctx.Value(deadlineKey{}).(time.Time)
	return time.Until(at), limited
}
