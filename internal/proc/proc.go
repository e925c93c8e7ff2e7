// Package proc runs other programs. A program stops, with its children, when
// its context ends; its output is redacted; and its error says what was run.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

const (
	defaultStopWait = 3 * time.Second
	// outputWait is how long the output of a program's children is still copied after it has ended by itself.
	outputWait = 2 * time.Second
)

// A Command describes one run of a program.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Base, if set, replaces this process's environment, also in the search for Path.
	Base environ.Env
	// Env is added to that environment, and is shown in the command line.
	Env environ.Env
	// Stdin is empty if nil.
	Stdin io.Reader
	// Stdout and Stderr get whole, redacted lines. Nil discards. Run waits for them, so
	// one that can block must return when the context ends.
	Stdout, Stderr io.Writer
	// StopWait is the time between SIGTERM and SIGKILL; 3 seconds if zero.
	StopWait time.Duration
	// Terminal hands the program this process's own streams and process group,
	// so that a person can type to it. Nothing is redacted or captured.
	Terminal bool
	// Children, if set, takes charge of the processes that the program starts.
	Children *Children
	// AfterExit, if set, is called when the program has ended. Its children's output is copied until that returns.
	AfterExit func()
}

// Run runs the command to its end. A failure is an *Error.
func (c Command) Run(ctx context.Context) error {
	stdout := c.redactor().Writer(cmp.Or(c.Stdout, io.Discard))
	defer stdout.Close()
	return c.run(ctx, stdout)
}

// Output is Run that returns standard output as the program wrote it, even on
// failure. It is for parsing, and may hold secrets.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	var stdout bytes.Buffer
	err := c.run(ctx, &stdout)
	return stdout.Bytes(), err
}

func (c Command) environ() environ.Env {
	if c.Base != nil {
		return slices.Concat(c.Base, c.Env)
	}
	return append(os.Environ(), c.Env...)
}

func (c Command) redactor() *redact.Redactor { return redact.New(c.environ()) }

func (c Command) run(ctx context.Context, stdout io.Writer) error {
	var outTail, errTail tail
	stderr := c.redactor().Writer(io.MultiWriter(&errTail, cmp.Or(c.Stderr, io.Discard)))

	err := c.execute(ctx, io.MultiWriter(&outTail, stdout), stderr)
	_ = stderr.Close()
	if err == nil {
		return nil
	}
	failure := &Error{Command: c.String(), Stdout: c.redactor().String(outTail.String()), Stderr: errTail.String(), Err: err}
	failure.Tail = cmp.Or(failure.Stderr, failure.Stdout)
	return failure
}

// execute returns when the program has ended and its output has been written.
func (c Command) execute(ctx context.Context, stdout, stderr io.Writer) error {
	env := c.environ()
	// group is the program's process group. A new one has the program's own ID.
	var group int
	if c.Children != nil {
		watchdog, err := c.Children.watch()
		if err != nil {
			return err
		}
		env, group = append(env, watchdog.variable), watchdog.shell.Process.Pid
	}
	outPipe, err := openPipe(stdout)
	if err != nil {
		return err
	}
	errPipe, err := openPipe(stderr)
	if err != nil {
		return errors.Join(err, outPipe.wait())
	}
	path := c.Path
	if !strings.Contains(path, "/") {
		path = cmp.Or(c.Base.LookPath(path), path)
	}
	cmd := exec.CommandContext(ctx, path, c.Args...)
	cmd.Args[0], cmd.Dir, cmd.Env = c.Path, c.Dir, env.With()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, outPipe.write, errPipe.write
	if c.Terminal {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	}
	// A group of its own keeps a terminal's Ctrl-C from reaching a program that is cleaning up.
	cmd.SysProcAttr = attributes(!c.Terminal)
	cmd.SysProcAttr.Pgid = group
	signal := func(s syscall.Signal) error {
		if c.Terminal {
			return cmd.Process.Signal(s)
		}
		return syscall.Kill(-cmp.Or(group, cmd.Process.Pid), s)
	}
	cmd.WaitDelay = cmp.Or(c.StopWait, defaultStopWait)
	var once sync.Once
	limitPipes := func(wait time.Duration) {
		once.Do(func() {
			outPipe.endAfter(wait)
			errPipe.endAfter(wait)
		})
	}
	cmd.Cancel = func() error {
		limitPipes(cmd.WaitDelay)
		return signal(syscall.SIGTERM)
	}
	// Linux ties the parent-death signal to the thread that started the child.
	runtime.LockOSThread()
	err = cmd.Run()
	runtime.UnlockOSThread()
	if c.AfterExit != nil {
		c.AfterExit()
	}
	limitPipes(min(cmd.WaitDelay, outputWait))
	err = cmp.Or(err, outPipe.wait(), errPipe.wait())

	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
		if cmd.Process != nil && c.Children == nil {
			_ = signal(syscall.SIGKILL) // Children that outlived it.
		}
	}
	// ErrWaitDelay: the program succeeded and left a child holding its input.
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}
