package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// briefDump is the time limit for a dump once the shutdown has begun.
	briefDump = 2 * time.Minute
	// closingWait is the time limit during a shutdown for the last report, and then for flushing the output.
	closingWait = 10 * time.Second
	// briefWait replaces closingWait and reportWait before a deletion, and after the grace period.
	briefWait = 2 * time.Second
	// reportWait is the time limit for writing the report at any other time.
	reportWait = time.Minute
)

// A shutdown cancels the parts of a run in turn after a signal or at the deadline: the work at once, the dump
// soon after, and the clean-up when the grace period ends.
type shutdown struct {
	work, dumping, cleanup context.Context

	stopWork, stopDumping, stopCleanup context.CancelCauseFunc

	grace  time.Duration
	once   sync.Once
	signal atomic.Int32
	// dumpEnd is the dump's deadline. It is nil until the shutdown begins.
	dumpEnd atomic.Pointer[time.Time]
}

func newShutdown(ctx context.Context, grace time.Duration) *shutdown {
	c := &shutdown{grace: grace}
	c.cleanup, c.stopCleanup = context.WithCancelCause(ctx)
	c.dumping, c.stopDumping = context.WithCancelCause(c.cleanup)
	c.work, c.stopWork = context.WithCancelCause(c.cleanup)
	return c
}

// begin stops the work and starts the grace period. A twentieth of that is kept for writing the report.
func (c *shutdown) begin(cause error) {
	c.once.Do(func() {
		c.stopWork(cause)
		c.endDumpAfter(0)
		time.AfterFunc(c.grace-c.grace/20, func() { c.stopCleanup(fmt.Errorf("the grace period of %s is over", c.grace)) })
	})
}

// beginAfter begins the shutdown after d, unless stop is called first. If d is negative, that time is taken
// from the dump and not from the deletion: a deletion that gets killed is better than none.
func (c *shutdown) beginAfter(d time.Duration, cause error) (stop func() bool) {
	if d <= 0 {
		c.begin(cause)
		return c.endDumpAfter(d).Stop
	}
	return time.AfterFunc(d, func() { c.begin(cause) }).Stop
}

// endDumpAfter gives the dump its share of a grace period that starts after d.
func (c *shutdown) endDumpAfter(d time.Duration) *time.Timer {
	d += min(c.grace/5, briefDump)
	c.dumpEnd.Store(new(time.Now().Add(d)))
	return time.AfterFunc(d, func() { c.stopDumping(errDumpStopped) })
}

var errDumpStopped = errors.New("the dump was stopped to leave time for deletion")

// dumpContext returns c.dumping with its deadline, if that is known yet, so that the dump can save its files in time.
func (c *shutdown) dumpContext() (context.Context, context.CancelFunc) {
	if end := c.dumpEnd.Load(); end != nil {
		return context.WithDeadlineCause(c.dumping, *end, errDumpStopped)
	}
	return context.WithCancel(c.dumping)
}

// closing returns the context for a final task, such as the last report. It ends closingWait after the work is
// cancelled, or briefWait after the clean-up is, whichever comes first.
func (c *shutdown) closing() (context.Context, context.CancelFunc) {
	ctx, cancel := poll.Extend(c.work, closingWait)
	over, cancelOver := poll.Extend(c.cleanup, briefWait)
	context.AfterFunc(over, cancel)
	return ctx, cancelOver
}

// watch handles signals until stop is called. Prow sends two signals at once on an abort, and the kubetest2
// shim repeats those from a terminal, so a second signal does not end the clean-up. Only SIGQUIT does.
func (c *shutdown) watch(atTerminal bool) (stop func()) {
	signals := make(chan os.Signal, 8)
	// With SIGPIPE caught, a reader that has gone away does not kill the process.
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	go func() {
		for s := range signals {
			number, _ := s.(syscall.Signal)
			if number == syscall.SIGPIPE {
				continue
			}
			name := unix.SignalName(number)
			cause := failure.Cause{Rule: failure.Aborted, Detail: name}.Errorf("interrupted by %s", name)
			first := c.signal.CompareAndSwap(0, int32(number))
			c.begin(cause)
			if number == syscall.SIGQUIT {
				c.stopCleanup(cause)
			} else if first || atTerminal {
				// Writing to a log file is synchronous, and must not delay the handling of the next signal.
				go c.announce(cause, atTerminal)
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

func (c *shutdown) announce(cause error, atTerminal bool) {
	var hint string
	if atTerminal {
		hint = `. Press Ctrl-\ to quit now and leave what is running.`
	}
	klog.Warningf("%v; stopping and cleaning up for up to %s%s", cause, c.grace, hint)
}
