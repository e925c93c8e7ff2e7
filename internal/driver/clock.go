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
)

// briefDump is the most that a dump gets once the run has been cut short.
const briefDump = 2 * time.Minute

// A clock ends the parts of a run in turn after a signal or at the deadline:
// the work at once, the dump soon, and the clean-up with the grace period.
type clock struct {
	work, dumping, cleanup context.Context

	stopWork, stopDumping, stopCleanup context.CancelCauseFunc

	grace  time.Duration
	hurry  sync.Once
	signal atomic.Int32
}

func newClock(ctx context.Context, grace time.Duration) *clock {
	c := &clock{grace: grace}
	c.cleanup, c.stopCleanup = context.WithCancelCause(ctx)
	c.dumping, c.stopDumping = context.WithCancelCause(c.cleanup)
	c.work, c.stopWork = context.WithCancelCause(c.cleanup)
	return c
}

// cutShort stops the work and starts the grace period. A twentieth of that is kept for writing the report.
func (c *clock) cutShort(cause error) {
	c.hurry.Do(func() {
		c.stopWork(cause)
		time.AfterFunc(min(c.grace/5, briefDump), func() { c.stopDumping(errors.New("the dump was cut short to leave time for deletion")) })
		time.AfterFunc(c.grace-c.grace/20, func() { c.stopCleanup(fmt.Errorf("the grace period of %s is over", c.grace)) })
	})
}

// watch answers signals until stop is called. Prow's abort sends two at once,
// and the shim repeats what a terminal sends, so only SIGQUIT ends the clean-up.
func (c *clock) watch(atTerminal bool) (stop func()) {
	signals := make(chan os.Signal, 8)
	// With SIGPIPE caught, a reader that has gone away does not kill the process.
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	go func() {
		for s := range signals {
			number, _ := s.(syscall.Signal)
			if number == syscall.SIGPIPE {
				continue
			}
			cause := errors.New("interrupted by " + unix.SignalName(number))
			first := c.signal.CompareAndSwap(0, int32(number))
			c.cutShort(cause)
			switch {
			case number == syscall.SIGQUIT:
				c.stopCleanup(cause)
			case atTerminal:
				klog.Warningf(`%v; stopping and cleaning up for up to %s. Press Ctrl-\ to quit now and leave what is running.`, cause, c.grace)
			case first:
				klog.Warningf("%v; stopping and cleaning up for up to %s", cause, c.grace)
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
