package driver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// A commandError is the failure of a tester or a user's command, with the last lines of its stdout and stderr.
type commandError struct {
	headline string
	cause    *proc.Error
}

func (e *commandError) Error() string {
	text := e.headline + "\n  $ " + e.cause.Command
	for _, stream := range [][2]string{{"standard output", e.cause.Stdout}, {"standard error", e.cause.Stderr}} {
		if stream[1] != "" {
			text += "\n  " + stream[0] + " ended with:\n    " + strings.ReplaceAll(stream[1], "\n", "\n    ")
		}
	}
	return text
}

func (e *commandError) Unwrap() error { return e.cause }

// withStreams adds the last lines of stdout and stderr to the error of a program. Other errors pass through.
func withStreams(err error) error {
	if failed, ok := errors.AsType[*proc.Error](err); ok {
		return &commandError{failed.Err.Error(), failed}
	}
	return err
}

// explainCommand returns an error that says how the named program ended, and quotes its last output.
func explainCommand(name string, err error) error {
	failed, ok := errors.AsType[*proc.Error](err)
	if !ok {
		return err
	}
	how := howItEnded(name, failed)
	if how == failed.Err.Error() { // It was stopped.
		return &commandError{how, failed}
	}
	var words []string
	for _, stream := range [][2]string{{"standard output", failed.Stdout}, {"standard error", failed.Stderr}} {
		if line := lastLine(stream[1]); line != "" {
			words = append(words, fmt.Sprintf(`"%.140s" on %s`, line, stream[0]))
		}
	}
	if len(words) > 0 {
		how += " after " + strings.Join(words, " and ")
	}
	what := filepath.Base(name) + " " + how
	return failure.Wrap(&commandError{"the command " + what, failed}, failure.Cause{Rule: failure.CommandFailed, Key: what})
}

// howItEnded words the named program's exit, or its failure to start. It leaves any other error as it is.
func howItEnded(name string, failed *proc.Error) string {
	how := failed.Err.Error()
	if status, ok := strings.CutPrefix(how, "exit status "); ok {
		return "exited with status " + status
	}
	if signal, ok := strings.CutPrefix(how, "signal: "); ok {
		return "ended with signal (" + signal + ")"
	}
	if !strings.HasPrefix(how, "exec: ") && !strings.HasPrefix(how, "fork/exec ") {
		return how
	}
	// The kernel gives this error for a missing interpreter too.
	if _, err := os.Stat(name); err == nil && strings.HasSuffix(how, syscall.ENOENT.Error()) {
		how = "its #! line names a missing interpreter, or ends in CRLF"
	}
	return "could not be started: " + how
}

// lastLine returns the last line of text that is not trace output from a shell's -x.
func lastLine(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if !shell.IsTrace(line) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
