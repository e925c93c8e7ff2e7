// Package driver runs kubetest2's life cycle in place of its app package, which
// answers a signal by calling Down beside a running Up and then exits 0.
package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubetest2/pkg/app/shim"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// Exit codes. After a signal it is 128 plus the signal's number.
const (
	exitFailed = 1
	exitUsage  = 2
)

// A Deployer is a kubetest2 deployer whose verbs can be stopped.
type Deployer interface {
	types.DeployerWithFinish
	types.DeployerWithVersion
	// ExpectTester is told of the tester before any verb. It reports whether it has checked the arguments itself.
	ExpectTester(name string, args []string) (checked bool, err error)
	// Describe checks the command line and writes the plan, with no side effects.
	Describe(w io.Writer) error
	// Variables are the NAME=VALUE entries that the user gave, which may hold secrets.
	Variables() []string

	InitContext(ctx context.Context) error
	BuildContext(ctx context.Context) error
	UpContext(ctx context.Context) error
	PostTestContext(ctx context.Context, testErr error) error
	DumpContext(ctx context.Context) error
	// DownContext dumps the cluster until dumping ends, and deletes it.
	DownContext(ctx, dumping context.Context) error
}

// A job is one parsed command line.
type job struct {
	*options
	name       string
	deployer   Deployer
	flags      *pflag.FlagSet
	testerArgs []string
	testerPath string
}

func newJob(name string, newDeployer types.NewDeployer) (*job, error) {
	o, flags, err := newOptions(os.Environ())
	if err != nil {
		return nil, err
	}
	made, deployerFlags := newDeployer(o)
	flags.AddFlagSet(deployerFlags)
	deployer, ok := made.(Deployer)
	if !ok {
		return nil, fmt.Errorf("the deployer %s cannot be stopped, which this driver needs", name)
	}
	return &job{options: o, name: name, deployer: deployer, flags: flags}, nil
}

// Flags returns all flags of the command, for the reference in the manual.
func Flags(newDeployer types.NewDeployer) (*pflag.FlagSet, error) {
	j, err := newJob("", newDeployer)
	if err != nil {
		return nil, err
	}
	return j.flags, nil
}

// Main runs a deployer's command line and returns its exit code.
func Main(name string, newDeployer types.NewDeployer, args []string, stdout, stderr io.Writer) int {
	ctx := context.Background()
	j, err := newJob(name, newDeployer)
	if err != nil {
		fmt.Fprintln(stderr, "Error:", err)
		return exitFailed
	}
	if i := slices.Index(args, "--"); i >= 0 {
		args, j.testerArgs = args[:i], args[i+1:]
	}
	err = flagx.Parse(j.flags, args)
	switch {
	case j.Help || len(args) == 0:
		j.usage(ctx, stdout)
		return 0
	case j.Version:
		fmt.Fprintf(stdout, "%s-%s %s\n", shim.BinaryName, name, j.deployer.Version())
		return 0
	}
	var plan bytes.Buffer
	if err == nil {
		err = j.check(ctx, &plan)
	}
	redactor := redact.New(j.fullEnv())
	if err != nil {
		fmt.Fprintln(stderr, "Error:", redactor.String(err.Error()))
		return exitUsage
	}
	if j.DryRun {
		fmt.Fprint(stdout, redactor.String(plan.String()))
		return 0
	}
	return j.run(ctx, stdout, stderr)
}

func (j *job) fullEnv() environ.Env { return slices.Concat(j.env, j.deployer.Variables()) }

// check reports every problem of the command line, the tester's part too.
func (j *job) check(ctx context.Context, plan io.Writer) error {
	var problems flagx.Problems
	j.settle(j.flags, &problems)
	if j.Test != "" {
		problems.Check("--test="+j.Test, j.checkTester(ctx))
	}
	return errors.Join(problems.Err(), j.deployer.Describe(plan))
}

func (j *job) checkTester(ctx context.Context) error {
	checked, err := j.deployer.ExpectTester(j.Test, j.testerArgs)
	if err != nil || j.DryRun {
		return err
	}
	if j.testerPath, err = shim.FindTester(j.Test); err != nil || checked {
		return err
	}
	_, err = j.testerHelp(ctx)
	return err
}

// testerHelp is how kubetest2 has a tester check its arguments.
func (j *job) testerHelp(ctx context.Context) ([]byte, error) {
	ctx, cancel := poll.Within(ctx, time.Minute)
	defer cancel()
	return proc.Command{Path: j.testerPath, Args: append([]string{"--help"}, j.testerArgs...)}.Output(ctx)
}

func (j *job) usage(ctx context.Context, w io.Writer) {
	fmt.Fprintf(w, "Usage: %s %s [flags] [-- tester arguments]\n\nFlags:\n%s", shim.BinaryName, j.name, j.flags.FlagUsages())
	if j.testerPath, _ = shim.FindTester(j.Test); j.testerPath != "" {
		help, _ := j.testerHelp(ctx) // The deployer's part has been shown.
		fmt.Fprintf(w, "\n%s", help)
	}
}
