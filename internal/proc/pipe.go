package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// maxPipe is the most that Linux lets a pipe hold by default.
	maxPipe = 1 << 20
	// lastRead is how long the read that empties a pipe waits if it is empty already.
	lastRead = 100 * time.Millisecond
)

// A pipe copies one of a program's streams to a writer. os/exec's own pipes are
// closed after WaitDelay, which loses the end of the output if the writer is slow.
type pipe struct {
	read, write *os.File
	copied      chan error
}

func openPipe(out io.Writer) (*pipe, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("making a pipe: %w", err)
	}
	p := &pipe{read: read, write: write, copied: make(chan error, 1)}
	go func() {
		defer read.Close()
		err := p.copyTo(out)
		p.copied <- err
		// A child that still has the pipe would die of SIGPIPE if nothing read it.
		if err == nil && read.SetReadDeadline(time.Time{}) == nil {
			_, _ = io.Copy(io.Discard, read)
		}
	}()
	return p, nil
}

func (p *pipe) copyTo(out io.Writer) error {
	if _, err := io.Copy(out, p.read); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	p.endAfter(lastRead)
	rest := make([]byte, maxPipe)
	n, _ := p.read.Read(rest) // It fails only if there is nothing more.
	_, err := out.Write(rest[:n])
	return err
}

// endAfter limits the wait for a child, such as a port-forward, that outlives the program and holds the pipe.
func (p *pipe) endAfter(d time.Duration) {
	_ = p.read.SetReadDeadline(time.Now().Add(d)) // It fails only if the copy has ended.
}

// wait is called once the program has ended. It returns the writer's error.
func (p *pipe) wait() error {
	return errors.Join(p.write.Close(), <-p.copied)
}
