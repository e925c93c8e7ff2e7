// Package kopse2e is the kops-e2e command.
package kopse2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
)

// A format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "text|json" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("it must be text or json")
	}
	*f = format(value)
	return nil
}

// print writes value as JSON, or calls text.
func (f *format) print(w io.Writer, value any, text func(io.Writer)) error {
	if *f == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	text(w)
	return nil
}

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
	root.AddCommand(resolveCommand(&output), janitorCommand(&output), explainCommand(&output))
	return root
}

// Main runs the command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	root := Command()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "Error:", redact.New(os.Environ()).String(err.Error()))
		return 1
	}
	return 0
}
