package ready

import (
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// settle returns nil once the last gate has passed often or long enough with no break in the others.
func (b *board) settle(ctx context.Context, last gate, options Options) error {
	var passes, breaks int
	var since time.Time
	for {
		before, err := b.await(ctx, last.after)
		if err != nil {
			return err
		}
		start := time.Now()
		if last.check != nil && b.blocks(last.name, b.ask(ctx, last)) {
			if passes = 0; poll.Sleep(ctx, kopsRetry) != nil {
				return context.Cause(ctx)
			}
			continue
		}
		open, after, changed := b.state(last.after)
		if !open || after != before {
			passes = 0
			continue
		}
		if passes == 0 || before != breaks {
			passes, breaks, since = 0, before, start
		}
		passes++
		pause, done := options.next(passes, time.Since(since), time.Since(start))
		select {
		case <-time.After(pause):
			if open, after, _ := b.state(last.after); done && open && after == breaks {
				return context.Cause(ctx)
			}
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// next says how long to watch after a pass that took took, and whether that ends the wait.
// held is the time since the first of the passes began.
func (o Options) next(passes int, held, took time.Duration) (pause time.Duration, done bool) {
	left := o.Settle - held
	switch {
	case o.Count > 0 && passes < o.Count:
		return o.Interval, false
	case o.Count > 0:
		return 0, true
	case left <= 0, passes > 1 && left < took: // One more would end after the settle time.
		return left, true
	}
	return left - took, false // The closing pass is timed to end with the settle time.
}
