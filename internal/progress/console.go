// Package progress shows a run to people: as a live list on a terminal, and as
// a line for each change anywhere else.
package progress

import (
	"context"
	"flag"
	"io"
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

const tick = 100 * time.Millisecond

// A display is one way to show spans. The console's lock is not held when it is called.
type display interface {
	change(step.Span)
	refresh(spans []step.Span)
}

// A Console owns a program's output while it runs.
type Console struct {
	Journal *step.Journal
	// Colour is whether output may have colours.
	Colour bool

	screen *screen
	stop   func()
}

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Open starts showing the console's journal, and sends klog through the console with the secrets of env masked.
func Open(ctx context.Context, stdout, stderr io.Writer, env environ.Env) *Console {
	live := IsTerminal(stderr) && env.Get("TERM") != "dumb"
	s := &screen{terminal: stderr}
	c := &Console{screen: s, Colour: live && env.Get("NO_COLOR") == ""}
	c.Journal = &step.Journal{Stdout: s.above(stdout), Stderr: s.above(stderr)}
	var d display = newLines(time.Now)
	if live {
		list := &liveList{screen: s, colour: c.Colour}
		d, c.Journal.Display = list, list.display
	}
	c.Journal.Watch = d.change
	routeKlog(masked{redact.New(env), c.Journal.Stderr})

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	wg.Go(func() {
		for poll.Sleep(ctx, tick) == nil {
			d.refresh(c.Journal.Spans())
		}
	})
	c.stop = func() { cancel(); wg.Wait() }
	return c
}

// Pause takes the live list away, for a program that needs the terminal itself.
func (c *Console) Pause() (resume func()) {
	c.screen.setPaused(true)
	return func() { c.screen.setPaused(false) }
}

// Close stops the display. The journal's writers go on working.
func (c *Console) Close() {
	c.stop()
	c.screen.setPaused(true)
	klog.Flush()
}

// routeKlog leaves alone a user who has sent klog to files.
func routeKlog(w io.Writer) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(flags)
	if flags.Lookup("logtostderr").Value.String() != "true" {
		return
	}
	for name, value := range map[string]string{"logtostderr": "false", "one_output": "true", "stderrthreshold": "FATAL"} {
		_ = flags.Set(name, value) // These are klog's own flags.
	}
	klog.SetOutput(w)
}

type masked struct {
	redactor *redact.Redactor
	out      io.Writer
}

func (m masked) Write(p []byte) (int, error) {
	_, err := io.WriteString(m.out, m.redactor.String(string(p)))
	return len(p), err
}
