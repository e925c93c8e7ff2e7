// Package kopse2e is the kops-e2e command.
package kopse2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// Command returns the command tree.
func Command() *cobra.Command {
	output := format("text")
	root := &cobra.Command{
		Use: "kops-e2e", Short: "Tools for the people who run kOps e2e jobs",
		Version: buildinfo.Version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().VarP(&output, "output", "o", "The format of the result.")
	// The flag exists and has no other completion, so this cannot fail.
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	root.AddCommand(resolveCommand(&output), janitorCommand(&output), explainCommand(&output), diffCommand(&output))
	root.AddCommand(listCommand(&output), extendCommand(&output), logsCommand(&output), runCommand(&output))
	root.AddCommand(statusCommand(&output), envCommand(&output), kubeconfigCommand(&output), sshCommand(&output), downCommand(&output))
	for _, command := range root.Commands() {
		flagx.AllowDays(command.Flags())
	}
	return root
}

// Main runs the command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	root, out := Command(), &checkedWriter{w: stdout}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(out)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	// From here a signal ends the program, even if standard error blocks.
	stop()
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	if failure := out.failure(); failure != nil && !errors.Is(err, failure) {
		err = errors.Join(err, failure)
	}
	if err != nil {
		fmt.Fprintln(stderr, "Error:", sanitized(err.Error()))
		return 1
	}
	return 0
}

// interruptible adapts a command that changes nothing, so that a signal ends it even inside a read or a write.
func interruptible(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := poll.Detach(cmd.Context(), 0, func(context.Context) error { return run(cmd, args) })
		return cmp.Or(context.Cause(cmd.Context()), err)
	}
}
