package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Ages go by the cloud's time, so that a machine whose clock is wrong takes no cluster for older than it is.

// readAgainAfter is short because a machine's monotonic clock stands still while the machine sleeps.
const readAgainAfter = 5 * time.Second

// readAgainLimit bounds a call whose answer the clock can do without.
const readAgainLimit = 3 * time.Second

// A Clock follows the Date header of a cloud's answers. The zero value is ready.
type Clock struct {
	mu sync.Mutex
	// date is the cloud's time at the moment read.
	date, read time.Time
}

// Now returns the cloud's time. ask makes any call, and returns the header of the answer, even that of a refusal.
func (c *Clock) Now(ctx context.Context, ask func(context.Context) (http.Header, error)) (time.Time, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.read.IsZero() && time.Since(c.read) <= readAgainAfter {
		return c.date.Add(time.Since(c.read)), nil
	}
	if !c.read.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readAgainLimit)
		defer cancel()
	}
	header, askErr := ask(ctx)
	date, err := http.ParseTime(header.Get("Date"))
	switch {
	case err == nil:
		c.date, c.read = date, time.Now()
	case c.read.IsZero():
		return time.Time{}, fmt.Errorf("reading the cloud's time: %w", cmp.Or(askErr, errors.New("the answer has no Date header")))
	}
	// Without a new answer, the last one still serves: it can only be behind, and so makes nothing seem older.
	return c.date.Add(time.Since(c.read)), nil
}
