package driver

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A reporter does all work on the report in the background and in order, so that its caller chooses how long
// to wait for the artifacts.
type reporter struct {
	trace  *step.Trace
	report func() *report.Report
	queue  artifacts.Queue
	// writes counts the writes that were asked for.
	writes atomic.Int64
}

func newReporter(trace *step.Trace, open func() *report.Report) *reporter {
	return &reporter{trace: trace, report: sync.OnceValue(open)}
}

// do queues work and waits for it. If ctx ends first, the work is still done when its turn comes.
func (r *reporter) do(ctx context.Context, work func(*report.Report) error) error {
	return r.queue.Do(ctx, func() error { return work(r.report()) })
}

// reopen makes all later work use another report, and waits until that is open.
func (r *reporter) reopen(ctx context.Context, open func() *report.Report) error {
	return r.queue.Do(ctx, func() error {
		r.report = sync.OnceValue(open)
		r.report()
		return nil
	})
}

// write brings the report up to date.
func (r *reporter) write(ctx context.Context) error {
	return r.do(ctx, r.nextWrite(ctx))
}

// writeLater is like write, but does not wait.
func (r *reporter) writeLater(ctx context.Context) {
	write := r.nextWrite(ctx)
	r.queue.Add(func() error {
		warnIfStale(write(r.report()))
		return nil
	})
}

// nextWrite returns a write that is skipped if a later one has been asked for, so that a slow report catches up.
func (r *reporter) nextWrite(ctx context.Context) func(*report.Report) error {
	number := r.writes.Add(1)
	return func(rep *report.Report) error {
		if r.writes.Load() != number {
			return nil
		}
		return rep.Write(ctx, r.trace)
	}
}

// conclusion returns the path of the report page and the cause of the first failed verb as of the last write, or "".
func (r *reporter) conclusion(ctx context.Context) string {
	var text string
	err := r.do(ctx, func(rep *report.Report) error {
		for _, span := range r.trace.Spans() {
			if cause, ok := rep.Cause(span); ok && span.Result == step.Failed {
				text = rep.ConclusionOf(cause)
				break
			}
		}
		return nil
	})
	if err != nil {
		return ""
	}
	return text
}

func warnIfStale(err error) {
	if err != nil {
		klog.Warningf("the report is not up to date: %s", step.OneLine(err.Error()))
	}
}
