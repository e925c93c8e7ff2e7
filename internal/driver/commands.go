package driver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// testerStopWait lets Ginkgo write its report after a signal.
const testerStopWait = 30 * time.Second

func (e *execution) runVariables() environ.Env {
	return environ.Env{"ARTIFACTS=" + artifacts.BaseDir(), "KUBETEST2_RUN_DIR=" + e.RunDir(), "KUBETEST2_RUN_ID=" + e.ID}
}

// command runs a program as kubetest2 would. The deployer has exported its own variables already.
func (e *execution) command(ctx context.Context, path string, args []string) error {
	if err := os.MkdirAll(e.RunDir(), 0o755); err != nil {
		return fmt.Errorf("--rundir: %w", err)
	}
	// PATH is left out of the command's own variables, which its error shows.
	before := os.Getenv("PATH")
	if err := os.Setenv("PATH", e.RunDir()+string(filepath.ListSeparator)+before); err != nil {
		return err
	}
	defer os.Setenv("PATH", before)

	command := proc.Command{
		Path: path, Args: args, StopWait: min(testerStopWait, e.GracePeriod/10), Terminal: e.interactive,
		Env: e.runVariables(),
	}
	if !progress.IsTerminal(os.Stdin) {
		command.Stdin = os.Stdin
	}
	command.Stdout, command.Stderr = step.Output(ctx)
	defer e.console.Pause()()
	return command.Run(ctx)
}

func (e *execution) runTester(ctx context.Context) error {
	if err := e.report.BeforeTester(); err != nil {
		return err
	}
	return e.command(ctx, e.testerPath, e.testerArgs)
}

// userCommand expands variables as kubetest2 does: a word that holds \$ is only unescaped.
func (e *execution) userCommand(words []string) func(context.Context) error {
	return func(ctx context.Context) error {
		env := environ.Env(os.Environ()).With(e.runVariables()...)
		expanded := make([]string, len(words))
		for i, word := range words {
			if expanded[i] = strings.ReplaceAll(word, `\$`, "$"); expanded[i] == word {
				expanded[i] = os.Expand(word, func(name string) string { value, _ := env.Lookup(name); return value })
			}
		}
		return e.command(ctx, expanded[0], expanded[1:])
	}
}
