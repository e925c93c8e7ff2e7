package artifacts

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// logWait is how long closing a Log waits for its file.
const logWait = time.Second

// A Log is an artifact that takes the whole output of a program. Nothing depends
// on it, so it is written in the background, and a failure to write it is only a warning.
type Log struct {
	file  *logFile
	queue *proc.Queue
}

// OpenLog appends to the named log, starting with the command line.
func (d *Dir) OpenLog(name, command string) Log {
	file := newLogFile(filepath.Join(d.Path, name))
	log := Log{file, proc.NewQueue(file)}
	fmt.Fprintf(log.queue, "\n%s $ %s\n", time.Now().UTC().Format(time.RFC3339), command)
	return log
}

// Close waits briefly for the file, and warns of what was not written.
func (l Log) Close() {
	ctx, cancel := poll.Within(context.Background(), logWait)
	defer cancel()
	// What counts is how much is unwritten, whatever the reason.
	_ = poll.Detach(ctx, 0, func(ctx context.Context) error {
		l.queue.Flush(context.WithoutCancel(ctx), math.MaxInt64)
		return l.file.Close()
	})
	if n := l.queue.Unwritten(); n > 0 {
		klog.Warningf("%s lacks %d bytes that could not be written", l.file.path, n)
	}
}

// A logFile is opened by its first write, since opening can block too.
type logFile struct {
	path string
	open func() (*os.File, error)
}

func newLogFile(path string) *logFile {
	return &logFile{path, sync.OnceValues(func() (*os.File, error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		// With O_NONBLOCK, a FIFO that has no reader is an error.
		return os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY|syscall.O_NONBLOCK, 0o644)
	})}
}

func (f *logFile) Write(p []byte) (int, error) {
	file, err := f.open()
	if err != nil {
		return 0, err
	}
	return file.Write(p)
}

func (f *logFile) Close() error {
	file, err := f.open()
	if err != nil {
		return err
	}
	return file.Close()
}

// Writer returns a writer to the log. It also passes each batch of whole lines to see, if that is not nil.
func (l Log) Writer(see func(lines []byte)) io.Writer { return teeWriter{l.queue, see} }

type teeWriter struct {
	queue *proc.Queue
	see   func([]byte)
}

func (w teeWriter) Write(p []byte) (int, error) {
	if w.see != nil {
		w.see(p)
	}
	return w.queue.Write(p)
}
