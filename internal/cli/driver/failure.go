package driver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/proc"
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
	return describe(name, failed.Err.Error(), failed)
}

// execFatal matches the line in which kubetest2's exec tester reports its command's failure. The tester then
// exits with 255.
var execFatal = regexp.MustCompile(`F\d{4} [\d:.]+ +\d+ \S+\] failed to run exec tester: (.*)$`)

// explainExec is explainCommand for the command that the exec tester ran.
func explainExec(name string, err error) error {
	failed, ok := errors.AsType[*proc.Error](err)
	if !ok || proc.ExitCode(err) != 255 {
		return withStreams(err)
	}
	m := execFatal.FindStringSubmatch(failed.Stderr)
	if m == nil {
		// At a terminal nothing is captured.
		return commandFailed(filepath.Base(name)+" failed; the exec tester's last line gives its status", failed)
	}
	own := *failed
	own.Stderr = strings.TrimRight(strings.TrimSuffix(failed.Stderr, m[0]), "\n")
	return describe(name, m[1], &own)
}

// describe explains a failed command. how is the error text of os/exec, such as "exit status 1".
func describe(name, how string, failed *proc.Error) error {
	if status, ok := strings.CutPrefix(how, "exit status "); ok {
		how = "exited with status " + status
	} else if signal, ok := strings.CutPrefix(how, "signal: "); ok {
		how = "ended with signal (" + signal + ")"
	} else if strings.HasPrefix(how, "exec: ") || strings.HasPrefix(how, "fork/exec ") {
		// The kernel gives this error for a missing interpreter too.
		if _, err := os.Stat(name); err == nil && strings.HasSuffix(how, syscall.ENOENT.Error()) {
			how = "its #! line names a missing interpreter, or ends in CRLF"
		}
		how = "could not be started: " + how
	} else {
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
	return commandFailed(filepath.Base(name)+" "+how, failed)
}

// commandFailed returns the error for a failed command. what is the command's name followed by how it ended.
func commandFailed(what string, failed *proc.Error) error {
	return failure.Wrap(&commandError{"the command " + what, failed}, failure.Cause{Rule: failure.CommandFailed, Key: what})
}

// lastLine returns the last line of text that is not trace output from a shell's -x.
func lastLine(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if !strings.HasPrefix(line, "+") || !strings.HasPrefix(strings.TrimLeft(line, "+"), " ") {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
