// Package progress shows a run to people: as a live list on a terminal, and as
// a line for each change anywhere else.
package progress

import (
	"context"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	tick = 100 * time.Millisecond
	// briefWait limits the wait for queued output where a slow reader must not cause a delay.
	briefWait = time.Second
)

// A display is one way to show spans. The console's lock is not held when it is called.
type display interface {
	change(step.Span)
	refresh(spans []step.Span)
}

// A Console owns a program's output while it runs. All of it is queued, so Close or Flush must come before the exit.
type Console struct {
	// Trace's writers are for other programs' output, and wait for a slow reader.
	Trace *step.Trace
	// Log is standard error for this program's own lines. It never waits.
	Log io.Writer
	// Colour is whether output may have colours.
	Colour bool

	ctx     context.Context
	streams streams
	screen  *screen
	stop    func()
}

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Open starts showing the console's trace, and sends the logs through the console with the secrets of env masked.
// Once ctx has ended, no program is kept waiting for a reader.
func Open(ctx context.Context, stdout, stderr io.Writer, env environ.Env) *Console {
	live := IsTerminal(stderr) && env.Get("TERM") != "dumb"
	out := newStreams(stdout, stderr)
	s := &screen{terminal: stderr, queue: out.stderr}
	c := &Console{
		Trace: &step.Trace{Stdout: programOutput{ctx, s, out.stdout}, Stderr: programOutput{ctx, s, out.stderr}},
		Log:   s.above(out.stderr), Colour: live && env.Get("NO_COLOR") == "",
		ctx: ctx, streams: out, screen: s,
	}
	var d display = newLines(time.Now)
	if live {
		list := &liveList{screen: s, colour: c.Colour}
		d, c.Trace.Display = list, list.display
	}
	c.Trace.Watch = d.change
	logs := masked{redact.New(env), c.Log}
	routeKlog(takeKlog(), logs)
	log.SetOutput(logs) // net/http logs there.

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	wg.Go(func() {
		for poll.Sleep(ctx, tick) == nil {
			d.refresh(c.Trace.Spans())
		}
	})
	c.stop = func() { cancel(); wg.Wait() }
	return c
}

// Pause takes the live list away and waits briefly for queued output, for a program that needs the terminal itself.
func (c *Console) Pause() (resume func()) {
	c.screen.setPaused(true)
	ctx, cancel := poll.Within(context.Background(), briefWait)
	defer cancel()
	c.streams.flush(ctx, briefWait)
	return func() { c.screen.setPaused(false) }
}

// Stop ends the display. The writers go on working.
func (c *Console) Stop() {
	c.stop()
	c.screen.setPaused(true)
	klog.Flush()
}

// Flush waits for queued output until ctx ends, or until a reader has read nothing for stallLimit.
// It returns a description of the output that is lost if the program exits now, or "".
func (c *Console) Flush(ctx context.Context, stallLimit time.Duration) (loss string) {
	c.streams.flush(ctx, stallLimit)
	return c.streams.loss()
}

// Close is Stop and Flush. It waits only briefly once the context of Open has ended.
func (c *Console) Close() {
	c.Stop()
	ctx, cancel := poll.Extend(c.ctx, briefWait)
	defer cancel()
	if loss := c.Flush(ctx, StallLimit); loss != "" {
		klog.Warning(loss)
		c.streams.stderr.Flush(context.WithoutCancel(ctx), briefWait)
	}
}

type masked struct {
	redactor *redact.Redactor
	out      io.Writer
}

func (m masked) Write(p []byte) (int, error) {
	_, err := io.WriteString(m.out, m.redactor.String(string(p)))
	return len(p), err
}
