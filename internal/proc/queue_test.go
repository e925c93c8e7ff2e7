package proc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A slowReader blocks until open is closed, and then accepts one write after each pause.
type slowReader struct {
	bytes.Buffer
	open  chan struct{}
	pause time.Duration
}

func (r *slowReader) Write(p []byte) (int, error) {
	<-r.open
	time.Sleep(r.pause)
	return r.Buffer.Write(p)
}

const megabyte = 1 << 20

// flood writes numbered 1 MB blocks the way that a program's output is written, and returns those that the queue accepted.
func flood(ctx context.Context, q *Queue, count int) (admitted []byte) {
	for i := range count {
		if block := bytes.Repeat(fmt.Appendf(nil, "%7d\n", i), megabyte/8); q.Admit(ctx, len(block), time.Minute) {
			_, _ = q.Write(block)
			admitted = append(admitted, block...)
		}
	}
	return admitted
}

func TestSlowReaderLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{open: make(chan struct{}), pause: 59 * time.Second}
		close(reader.open)
		q := NewQueue(reader)
		written := flood(t.Context(), q, 40)
		if q.Queued() > capacity {
			t.Errorf("%d bytes are queued", q.Queued())
		}
		if !q.Flush(t.Context(), time.Minute) || len(written) != 40*megabyte || !bytes.Equal(reader.Bytes(), written) || q.Unwritten() != 0 {
			t.Errorf("%d bytes were admitted, and %d read", len(written), reader.Len())
		}
	})
}

func TestStalledReaderIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{open: make(chan struct{})}
		q := NewQueue(reader)
		admitted := flood(t.Context(), q, 20)
		fmt.Fprintln(q, "the program's own line")
		_, _ = q.Write(make([]byte, reserve))
		if q.Flush(t.Context(), time.Minute) || q.Queued() > capacity {
			t.Errorf("%d bytes are queued", q.Queued())
		}
		close(reader.open)
		q.Flush(t.Context(), time.Minute)
		const notice = "[dropped %d bytes of output here, because it was not being read]\n"
		want := fmt.Sprintf(notice+"the program's own line\n"+notice, 6*megabyte, reserve)
		if rest := strings.TrimPrefix(reader.String(), string(admitted)); rest != want || q.Unwritten() != 6*megabyte+reserve {
			t.Errorf("%d bytes are unwritten, and the output ends with %.300q", q.Unwritten(), rest)
		}
	})
}

func TestCancellingEndsTheWaitForASlowReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &slowReader{open: make(chan struct{}), pause: 30 * time.Second}
		close(reader.open)
		q := NewQueue(reader)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if admitted := flood(ctx, q, 20); len(admitted) != capacity-reserve || q.Flush(ctx, time.Hour) {
			t.Errorf("%d bytes were admitted", len(admitted))
		}
		q.Flush(t.Context(), time.Hour)
	})
}

func TestClosedPipeCostsOnlyTheOutput(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	q := NewQueue(w)
	if _, err := q.Write([]byte("lost\n")); err != nil || !q.Flush(t.Context(), time.Hour) || q.Unwritten() != 5 {
		t.Errorf("got %v, with %d bytes unwritten", err, q.Unwritten())
	}
}
