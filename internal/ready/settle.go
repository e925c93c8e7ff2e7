package ready

import (
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// regressionLimit is how long a gate may fail between two passes without resetting the count. With thousands
// of nodes, some node is always briefly unready.
const regressionLimit = 15 * time.Second

// sample returns nil once the last gate has passed options.Count times in a row, with the others passing at each pass.
func (b *gateStatus) sample(ctx context.Context, last gate, options Options) error {
	for passes := 0; ; {
		start := time.Now()
		if _, err := b.await(ctx, last.after); err != nil {
			return err
		}
		if time.Since(start) > regressionLimit {
			passes = 0
		}
		pause := options.Interval
		passes++
		if last.check != nil && b.blocks(last.name, b.ask(ctx, last)) {
			passes, pause = 0, kopsRetry
		}
		if passes >= options.Count {
			return context.Cause(ctx)
		}
		if poll.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
	}
}

// settle returns nil once the last gate has passed often enough, or for long enough while the others kept passing.
func (b *gateStatus) settle(ctx context.Context, last gate, options Options) error {
	if options.Count > 0 {
		return b.sample(ctx, last, options)
	}
	var passes, regressions int
	var since time.Time
	for {
		before, err := b.await(ctx, last.after)
		if err != nil {
			return err
		}
		start := time.Now()
		if last.check != nil && b.blocks(last.name, b.ask(ctx, last)) {
			passes = 0
			if poll.Sleep(ctx, kopsRetry) != nil {
				return context.Cause(ctx)
			}
			continue
		}
		passing, after, changed := b.state(last.after)
		if !passing || after != before {
			passes = 0
			continue
		}
		if passes == 0 || before != regressions {
			passes, regressions, since = 0, before, start
		}
		passes++
		pause, done := options.next(passes, time.Since(since), time.Since(start))
		select {
		case <-time.After(pause):
			if passing, after, _ := b.state(last.after); done && passing && after == regressions {
				return context.Cause(ctx)
			}
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// next returns how long to pause after a pass, and whether the wait ends after that pause. took is the
// duration of the pass, and held is the time since the first pass began.
func (o Options) next(passes int, held, took time.Duration) (pause time.Duration, done bool) {
	left := o.Settle - held
	if left <= 0 || passes > 1 && left < took { // One more would end after the settle time.
		return left, true
	}
	return left - took, false // The closing pass is timed to end with the settle time.
}
