package deployer

import (
	"context"
	"sync"
)

// calls runs kubetest2's calls one at a time, and gives each a context. The zero value is ready for use.
type calls struct {
	// turn is held by the call that is running.
	turn sync.Mutex

	mu sync.Mutex
	// open holds the calls that have not returned, including those that wait for their turn.
	open map[context.Context]context.CancelCauseFunc
}

func (c *calls) run(call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	c.mu.Lock()
	if c.open == nil {
		c.open = map[context.Context]context.CancelCauseFunc{}
	}
	c.open[ctx] = cancel
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, ctx)
	}()
	return c.runToEnd(func() error { return call(ctx) })
}

// runToEnd is like run, for a call that stop must not cancel.
func (c *calls) runToEnd(call func() error) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return call()
}

// stop cancels the calls that have not returned. It does not affect later calls.
func (c *calls) stop(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cancel := range c.open {
		cancel(cause)
	}
}
