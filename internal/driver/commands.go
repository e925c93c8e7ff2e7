package driver

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// testerStopWait lets Ginkgo write its report after a signal.
const testerStopWait = 30 * time.Second

func (e *execution) runVariables() environ.Env {
	env := environ.Env{"ARTIFACTS=" + artifacts.BaseDir(), "KUBETEST2_RUN_DIR=" + e.RunDir(), "KUBETEST2_RUN_ID=" + e.ID}
	maxUnready := e.call.Options.MaxUnreadyNodes
	if maxUnready > 0 {
		env = append(env, testflags.MaxUnreadyVariable+"="+strconv.Itoa(maxUnready))
	}
	return env
}

// command runs a program as kubetest2 would. tap gets a copy of the program's standard output.
func (e *execution) command(ctx context.Context, path string, args []string, tap io.Writer) error {
	if err := os.MkdirAll(e.RunDir(), 0o755); err != nil {
		return fmt.Errorf("--rundir: %w", err)
	}
	env := e.state.Environ()
	searchPath, _ := env.Lookup("PATH")
	command := proc.Command{
		Path: path, Args: args, StopWait: min(testerStopWait, e.shutdown.grace/10), Terminal: e.interactive, Children: &e.children,
		Base: env.With("PATH=" + e.RunDir() + string(filepath.ListSeparator) + searchPath), Env: e.runVariables(),
	}
	if !progress.IsTerminal(os.Stdin) {
		command.Stdin = os.Stdin
	}
	command.Stdout, command.Stderr = step.Output(ctx)
	command.Stdout = io.MultiWriter(tap, command.Stdout)
	defer e.console.Pause()()
	return command.Run(ctx)
}

// userCommands runs commands in order, until one fails.
func (e *execution) userCommands(commands commandList) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, words := range commands {
			if err := e.userCommand(ctx, words, io.Discard); err != nil {
				return err
			}
		}
		return nil
	}
}

// userCommand expands variables as kubetest2 does: a word that holds \$ is only unescaped.
func (e *execution) userCommand(ctx context.Context, words []string, tap io.Writer) error {
	env := e.commandEnv()
	expanded := make([]string, len(words))
	for i, word := range protectScript(words, env) {
		expanded[i] = strings.ReplaceAll(word, `\$`, "$")
		if expanded[i] == word {
			expanded[i] = os.Expand(word, func(name string) string { value, _ := env.Lookup(name); return value })
		}
	}
	return explainCommand(expanded[0], e.command(ctx, expanded[0], expanded[1:], tap))
}

// commandEnv is the environment in which the variables of a user's command are expanded.
func (e *execution) commandEnv() environ.Env {
	return e.state.Environ().With(e.runVariables()...)
}

var (
	shells     = []string{"sh", "bash", "dash", "ksh", "zsh"}
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// protectScript escapes a script for `sh -c` that uses variables which only the shell knows. kubetest2's
// expansion would erase those, so that `rc=$?; exit $rc` would always pass.
func protectScript(words []string, env environ.Env) []string {
	shell := slices.IndexFunc(words, func(word string) bool { return slices.Contains(shells, filepath.Base(word)) })
	if shell < 0 {
		return words
	}
	flag := slices.IndexFunc(words[shell:], scriptFlag.MatchString)
	script := shell + flag + 1
	if flag < 0 || script == len(words) || strings.Contains(words[script], `\$`) {
		return words
	}
	usesUnset := false
	os.Expand(words[script], func(name string) string {
		_, set := env.Lookup(name)
		usesUnset = usesUnset || !set
		return ""
	})
	if usesUnset {
		words = slices.Clone(words)
		words[script] = strings.ReplaceAll(words[script], "$", `\$`)
	}
	return words
}
