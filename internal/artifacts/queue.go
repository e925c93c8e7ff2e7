package artifacts

import (
	"context"
	"fmt"
	"sync"
)

// A Queue does work on files in the background and in order, so that its caller chooses how long to wait for a disk
// that may hang. The zero value is ready, and it is safe for concurrent use.
type Queue struct {
	mu sync.Mutex
	// last is closed when the work that was added last is done.
	last chan struct{}
}

// Add returns a channel that gets the result of work.
func (q *Queue) Add(work func() error) <-chan error {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.last
	done := make(chan struct{})
	q.last = done
	result := make(chan error, 1)
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		result <- work()
	}()
	return result
}

// Do adds work and waits for it. If ctx ends first, the work is still done when its turn comes.
func (q *Queue) Do(ctx context.Context, work func() error) error {
	select {
	case err := <-q.Add(work):
		return err
	case <-ctx.Done():
		return fmt.Errorf("waiting for the artifacts to be written: %w", context.Cause(ctx))
	}
}
