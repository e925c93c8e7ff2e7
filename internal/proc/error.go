package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// An Error is a command that failed or was stopped. It holds no secret.
type Error struct {
	// Command can be pasted into a shell.
	Command string
	// Tail is the end of standard error, or of standard output if that was empty.
	Tail string
	// Stdout and Stderr are the end of each stream.
	Stdout, Stderr string
	Err            error
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%v\n  $ %s", e.Err, e.Command)
	if e.Tail != "" {
		text += "\n  " + strings.ReplaceAll(e.Tail, "\n", "\n  ")
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// ExitCode returns the status of the program behind err, or -1 if it did not exit by itself.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

// String is the command as a line for a shell. Secret variables are left out.
func (c Command) String() string {
	var words []string
	if c.Dir != "" {
		words = append(words, "cd", shell.Quote(c.Dir), "&&")
	}
	for _, entry := range c.Env.Without(redact.IsSecret) {
		words = append(words, shell.Assignment(entry))
	}
	words = append(words, shell.Quote(c.Path), shell.Join(c.Args))
	return c.redactor().String(strings.TrimSpace(strings.Join(words, " ")))
}

const (
	tailLines = 15
	tailBytes = 8 << 10
)

// tail keeps the end of what is written to it.
type tail struct {
	data []byte
	cut  bool
	// lastError is the last line that reported an error. A usage text or a stack trace may push it out of data.
	lastError []byte
}

var lastErrorLine = regexp.MustCompile(`(?m)^(?:Error|panic): .{0,1000}`)

func (t *tail) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("Error: ")) || bytes.Contains(p, []byte("panic: ")) {
		if found := lastErrorLine.FindAll(p, -1); len(found) > 0 {
			t.lastError = bytes.Clone(found[len(found)-1])
		}
	}
	t.data = append(t.data, p...)
	if extra := len(t.data) - tailBytes; extra > 0 {
		t.data, t.cut = slices.Delete(t.data, 0, extra), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	lines := strings.Split(strings.ToValidUTF8(string(t.data), ""), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if t.cut && len(lines) > 1 {
		lines = lines[1:] // It lacks its start.
	}
	text := strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	if !strings.Contains(text, string(t.lastError)) {
		text = string(t.lastError) + "\n…\n" + strings.Join(lines[max(0, len(lines)-3):], "\n")
	}
	return text
}

// ShellCode is the status that a shell gives for a program that has failed: its own, 128 plus its signal, or 127 if it did not start.
func ShellCode(err error) int {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 127
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}
