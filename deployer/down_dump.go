package deployer

import (
	"context"
	"errors"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
)

// A DumpLimit returns a context that ends when the dump must stop so that the deletion can start. That
// context has a deadline only after a signal or --deadline.
type DumpLimit func() (context.Context, context.CancelFunc)

// noDumpLimit leaves the dump only --dump-timeout.
func noDumpLimit() (context.Context, context.CancelFunc) {
	return context.WithCancel(context.Background())
}

// isHurried reports whether a signal or the deadline has come.
func (dn *down) isHurried() bool {
	limit, release := dn.dumpLimit()
	defer release()
	_, hasDeadline := limit.Deadline()
	return hasDeadline
}

// dump returns once the deletion may start. If kops is then still listing the cloud, it sets finishDump.
func (d *deletion) dump(ctx context.Context) error {
	s := d.s
	if err := s.Kops.FindAny(ctx); err != nil {
		return step.Warn(err)
	}
	if s.Standing == run.OwnRun {
		_ = find.Use(ctx, s) // An earlier Down may have begun, and what is left is still worth a dump.
	}
	dumping, stop := d.down.withDumpLimit(context.WithoutCancel(ctx))
	unlink := context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })
	defer unlink()
	addLoginForDump(dumping, s)
	onlyListing := make(chan struct{})
	source := dumpSource(s)
	if d.cluster.Allows() && !terraform.HasState(s) { // Terraform would delete what kops has yet to list.
		source.OnlyListing = func() { close(onlyListing) }
	}
	done := make(chan error, 1)
	go func() {
		defer stop(nil)
		done <- collectLogs(dumping, s.Plan, source)
	}()

	var err error
	select {
	case err = <-done:
	case <-onlyListing:
		d.finishDump = func(context.Context) error {
			timer := time.AfterFunc(listingWait, func() { stop(errors.New("the cluster has been deleted")) })
			defer timer.Stop()
			return step.Warn(<-done)
		}
	}
	return step.Warn(errors.Join(err, confirmLease(ctx, s)))
}

// listingWait is how long Down waits for kops' listing after the deletion.
const listingWait = 2 * time.Second

// withDumpLimit passes the limit's deadline on, so that the collectors can save their files in time.
func (dn *down) withDumpLimit(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	limit, release := dn.dumpLimit()
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, release)
	context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })
	deadline, hasDeadline := limit.Deadline()
	if !hasDeadline {
		return ctx, cancel
	}
	limited, stop := poll.Within(ctx, max(0, time.Until(deadline)))
	context.AfterFunc(ctx, stop)
	return limited, cancel
}
