package test

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
)

// A process is a command that runs in the world.
type process struct {
	w    *world
	cmd  *exec.Cmd
	done chan struct{}
	// code is set before done is closed.
	code int

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

var previewLine = regexp.MustCompile(`(?m)^(  [A-Z]\w+/.*|\s*\t.*|)\n`)

// brief returns the output without kops' preview of its changes.
func (p *process) brief() string { return previewLine.ReplaceAllString(p.output(), "") }

func (w *world) start(args ...string) *process {
	w.Helper()
	p := &process{w: w, done: make(chan struct{})}
	p.cmd = exec.CommandContext(w.ctx, cmp.Or(w.Env.LookPath(args[0]), args[0]), args[1:]...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = w.work, w.Env, p, p
	p.cmd.WaitDelay = 5 * time.Second
	w.check(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
		status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
		p.code = isolate.ExitCode(status)
	}()
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("$ %s\n%s", strings.Join(args, " "), p.brief())
		}
	})
	return p
}

// ended returns a process that has already run.
func (w *world) ended(output string, code int) *process {
	p := &process{w: w, done: make(chan struct{}), code: code}
	p.out.WriteString(output)
	close(p.done)
	return p
}

func (p *process) wait() int {
	<-p.done
	if err := context.Cause(p.w.ctx); err != nil {
		p.w.Fatalf("the scenario hung: %v", err)
	}
	if strings.Contains(p.output(), "WARNING: DATA RACE") {
		p.w.Error("the race detector found a race")
	}
	return p.code
}

func (p *process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *process) passes() *process {
	p.w.Helper()
	if code := p.wait(); code != 0 {
		p.w.Fatalf("exit %d, want 0", code)
	}
	return p
}

func (p *process) fails() *process {
	p.w.Helper()
	if p.wait() == 0 {
		p.w.Fatal("exit 0, want a failure")
	}
	return p
}

// says checks the output so far for each pattern.
func (p *process) says(patterns ...string) *process {
	p.w.Helper()
	p.w.matches("the output", p.output(), patterns...)
	return p
}

func (p *process) neverSays(pattern string) {
	p.w.Helper()
	if found := regexp.MustCompile(pattern).FindString(p.output()); found != "" {
		p.w.Errorf("the output has %q", found)
	}
}

// until waits for a condition, and fails if the process ends first.
func (p *process) until(what string, holds func() bool) *process {
	p.w.Helper()
	for ended := false; !holds(); _ = poll.Sleep(p.w.ctx, 10*time.Millisecond) {
		if ended {
			p.w.Fatalf("the process ended before %s", what)
		}
		select {
		case <-p.done:
			ended = true
		default:
		}
	}
	return p
}

func (p *process) await(pattern string) *process {
	p.w.Helper()
	wanted := regexp.MustCompile(pattern)
	return p.until("it said "+pattern, func() bool { return wanted.MatchString(p.output()) })
}

func (p *process) signal(signals ...os.Signal) *process {
	for _, s := range signals {
		_ = p.cmd.Process.Signal(s) // The process may already have exited.
	}
	return p
}
