package proc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// capacity bounds a queue's memory. The last part of it, reserve, is closed to writers
	// that call Admit, so that the program's own log has room after a flood from a child.
	capacity, reserve = 16 << 20, 2 << 20
	// chunkSize is how far small writes are joined. A write is never split, so lines stay whole.
	chunkSize = 4 << 10
)

// A Queue passes writes on to its destination in order. What does not fit is
// dropped, and a line in its place says how much. It is safe for concurrent use.
type Queue struct {
	out io.Writer

	mu     sync.Mutex
	chunks [][]byte
	// size includes the chunk that is being written. A goroutine runs drain while it is not 0.
	size int
	// moved is when the destination last took a chunk, or the queue stopped being empty.
	moved time.Time
	// progress, if someone waits, is closed when the destination takes a chunk.
	progress chan struct{}
	// gap is the part of dropped that no line has reported yet.
	dropped, gap int64
}

// NewQueue returns an empty queue for out. It needs no closing.
func NewQueue(out io.Writer) *Queue { return &Queue{out: out} }

// Write queues or drops p. It never blocks and never fails.
func (q *Queue) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size > 0 && q.size+len(p) > capacity {
		q.drop(len(p))
	} else if len(p) > 0 {
		q.markGap()
		q.push(p)
	}
	return len(p), nil
}

// Admit waits until there is room to write n bytes. If ctx ends first, or the destination
// has taken nothing for stallLimit, it counts them as dropped and returns false.
func (q *Queue) Admit(ctx context.Context, n int, stallLimit time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.size > 0 && q.size+n > capacity-reserve {
		if !q.await(ctx, stallLimit-time.Since(q.moved)) {
			q.drop(n)
			return false
		}
	}
	return true
}

// Flush waits until the queue is empty, and reports whether it is. It gives up when
// ctx ends, or when it has waited for stallLimit without the destination taking anything.
func (q *Queue) Flush(ctx context.Context, stallLimit time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.size > 0 {
		if !q.await(ctx, stallLimit) {
			return false
		}
	}
	return true
}

// Queued returns how many bytes wait for the destination.
func (q *Queue) Queued() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.size
}

// Unwritten returns how many bytes were dropped, were refused by the destination, or still wait for it.
func (q *Queue) Unwritten() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped + int64(q.size)
}

// await reports whether the destination took a chunk within limit. It releases the lock meanwhile.
func (q *Queue) await(ctx context.Context, limit time.Duration) bool {
	if limit <= 0 || ctx.Err() != nil {
		return false
	}
	if q.progress == nil {
		q.progress = make(chan struct{})
	}
	progress := q.progress
	q.mu.Unlock()
	defer q.mu.Lock()
	select {
	case <-progress:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

func (q *Queue) drop(n int) {
	q.dropped += int64(n)
	q.gap += int64(n)
}

func (q *Queue) markGap() {
	if q.gap > 0 {
		q.push(fmt.Appendf(nil, "[dropped %d bytes of output here, because it was not being read]\n", q.gap))
		q.gap = 0
	}
}

func (q *Queue) push(p []byte) {
	if last := len(q.chunks) - 1; last >= 0 && len(q.chunks[last])+len(p) <= chunkSize {
		q.chunks[last] = append(q.chunks[last], p...)
	} else {
		q.chunks = append(q.chunks, bytes.Clone(p))
	}
	if q.size == 0 {
		q.moved = time.Now()
		go q.drain()
	}
	q.size += len(p)
}

func (q *Queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.size > 0 {
		chunk := q.chunks[0]
		q.chunks[0], q.chunks = nil, q.chunks[1:]
		q.mu.Unlock()
		n, _ := q.out.Write(chunk) // A closed pipe or a full disk costs only the output.
		q.mu.Lock()
		if len(q.chunks) == 0 {
			q.markGap()
		}
		q.size, q.moved = q.size-len(chunk), time.Now()
		q.dropped += int64(len(chunk) - n)
		if q.progress != nil {
			close(q.progress)
			q.progress = nil
		}
	}
}
