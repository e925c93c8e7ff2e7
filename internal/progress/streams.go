package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// StallLimit is how long a reader may read nothing before its output is dropped. It is long enough for a person
// at a pager, and short compared with the life of a cluster.
const StallLimit = 5 * time.Minute

// streams are the queues in front of standard output and standard error. If both have the same destination
// they share a queue, which keeps their order. Otherwise neither waits for the other.
type streams struct {
	stdout, stderr *proc.Queue
}

func newStreams(stdout, stderr io.Writer) streams {
	queue := proc.NewQueue(stderr)
	if sameDestination(stdout, stderr) {
		return streams{queue, queue}
	}
	return streams{proc.NewQueue(stdout), queue}
}

func sameDestination(a, b io.Writer) bool {
	stat := func(w io.Writer) (info os.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat() // On an error, the files count as different.
		}
		return info
	}
	return a == b || os.SameFile(stat(a), stat(b))
}

func (s streams) flush(ctx context.Context, stallLimit time.Duration) {
	s.stdout.Flush(ctx, stallLimit)
	if s.stderr != s.stdout {
		s.stderr.Flush(ctx, stallLimit)
	}
}

// loss describes the output that has not reached its reader, or returns "".
func (s streams) loss() string {
	var parts []string
	add := func(queue *proc.Queue, name string) {
		if n := queue.Unwritten(); n > 0 {
			parts = append(parts, fmt.Sprintf("%d bytes of %s", n, name))
		}
	}
	if s.stdout == s.stderr {
		add(s.stdout, "output")
	} else {
		add(s.stdout, "standard output")
		add(s.stderr, "standard error")
	}
	if len(parts) == 0 {
		return ""
	}
	return "dropped " + strings.Join(parts, " and ") + ", which could not be written"
}

// programOutput slows a program to the pace of the reader, until ctx ends or the reader is gone.
type programOutput struct {
	ctx    context.Context
	screen *screen
	queue  *proc.Queue
}

func (w programOutput) Write(p []byte) (int, error) {
	// The wait is outside the screen's lock, which the log needs.
	if !w.queue.Admit(w.ctx, len(p), StallLimit) {
		return len(p), nil
	}
	return w.screen.above(w.queue).Write(p)
}
