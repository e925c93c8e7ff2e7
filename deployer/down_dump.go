package deployer

import (
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A DumpLimit returns a context that ends when the dump must stop so that the deletion can start.
type DumpLimit func() (context.Context, context.CancelFunc)

// noDumpLimit leaves the dump only --dump-timeout.
func noDumpLimit() (context.Context, context.CancelFunc) {
	return context.WithCancel(context.Background())
}

// isHurried reports whether a signal or the deadline has come, since only those give the dump's limit a deadline.
func (dn *down) isHurried() bool {
	limit, release := dn.dumpLimit()
	defer release()
	_, hasDeadline := limit.Deadline()
	return hasDeadline
}

// dump stops when ctx or the dump's limit ends. It passes the limit's deadline on, so that the collectors can save their files in time.
func (d *deletion) dump(ctx context.Context) error {
	if err := d.s.Kops.FindAny(ctx); err != nil {
		return step.Warn(err)
	}
	if d.s.Standing == run.OwnRun {
		_ = find.Use(ctx, d.s) // An earlier Down may have begun, and what is left is still worth a dump.
	}
	limit, release := d.down.dumpLimit()
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })()
	if deadline, ok := limit.Deadline(); ok {
		var stop context.CancelFunc
		ctx, stop = poll.Within(ctx, max(0, time.Until(deadline)))
		defer stop()
	}
	addLoginForDump(ctx, d.s)
	return step.Warn(collectLogs(ctx, d.s))
}
