// Package cli is the kops-sandbox command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/realnode"
)

// The sandbox's own exit codes. Any other is the command's.
const (
	exitLeftovers = 124
	exitSandbox   = 125
	exitNotFound  = 127
)

const usage = `Usage: kops-sandbox [flags] -- COMMAND [ARG...]

Runs a command, such as a Prow job's kubetest2 line, against a local emulation
of the clouds with no network, and lists what the command left in the account.

Flags:
`

// Main runs the command line and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	code, err := run(context.Background(), args, stdout, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "kops-sandbox:", err)
		return max(code, exitSandbox)
	}
	return code
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (int, error) {
	if isolate.IsInit() {
		return isolate.Init()
	}
	o, flags := newOptions()
	err := o.parse(flags, args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprint(stdout, usage, flags.FlagUsages())
		return 0, nil
	case err != nil:
		return 0, err
	case o.version:
		fmt.Fprintln(stdout, "kops-sandbox", buildinfo.Version())
		return 0, nil
	case o.listFaults:
		return 0, listFaults(stdout)
	case isolate.Inside():
		return runInside(ctx, o, stderr)
	case o.install:
		return 0, install(ctx, o, stderr)
	case len(o.command) == 0:
		return 0, errors.New("no command given: write kops-sandbox [flags] -- COMMAND, or see --help")
	}
	// Check first, so that the user does not spend ten minutes building tools that cannot run here.
	rerun := isolate.Rerun
	err = isolate.Check(ctx)
	if o.config.Tools.RealNodes {
		rerun = isolate.RerunWithGuests
		err = errors.Join(err, realnode.CheckHost())
	}
	if err != nil {
		return 0, err
	}
	if err := install(ctx, o, stderr); err != nil {
		return 0, err
	}
	return rerun(ctx, args, os.Stdin, stdout, stderr)
}

func listFaults(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range fault.Catalogue {
		fmt.Fprintf(table, "%s\t%s\n", f.Name, f.Effect)
	}
	fmt.Fprintf(table, "\nAny cloud API call can be refused with --fault %s:\n", fault.RuleForm)
	for _, p := range fault.RuleParts {
		fmt.Fprintf(table, "  %s\t%s\n", p.Part, p.Meaning)
	}
	return table.Flush()
}

func install(ctx context.Context, o *options, progress io.Writer) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return o.config.Tools.Install(ctx, progress)
}
