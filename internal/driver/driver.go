// Package driver runs kubetest2's life cycle in place of its app package, which
// on a signal calls Down while Up is still running, and then exits 0.
package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubetest2/pkg/app/shim"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// Exit codes. After a signal, the exit code is 128 plus the signal's number.
const (
	exitFailed = 1
	exitUsage  = 2
)

// A job is one parsed command line.
type job struct {
	*options
	call       *run.Call
	flags      *pflag.FlagSet
	args       []string
	testerArgs []string
	testerPath string
	// preview is nil until check has passed.
	preview   *run.State
	selection run.Selection
	// mistake is an error in what the call should run before Down. If it is set, only Down runs.
	mistake error
	// folder holds the artifacts of the call's cluster.
	folder report.Folder
}

func newJob() (*job, error) {
	call, deployerFlags, err := run.NewCall()
	if err != nil {
		return nil, err
	}
	o, flags, err := newOptions(os.Environ())
	if err != nil {
		return nil, err
	}
	flags.AddFlagSet(deployerFlags)
	return &job{options: o, call: call, flags: flags}, nil
}

// Flags returns all flags of the command, for the reference in the manual.
func Flags() (*pflag.FlagSet, error) {
	j, err := newJob()
	if err != nil {
		return nil, err
	}
	return j.flags, nil
}

// Main runs the deployer's command line and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	return withJob(stderr, func(j *job) int { return j.main(args, stdout, stderr) })
}

// Down deletes the cluster of one of this machine's records, as a call of that run would. args are more flags. It
// returns the exit code.
func Down(rec record.Record, args []string, stdout, stderr io.Writer) int {
	return withJob(stderr, func(j *job) int {
		j.Down, j.call.Recorded = true, true
		j.call.Options.ClusterName, j.call.Options.CloudProvider = rec.Cluster, rec.Cloud
		return j.main(args, stdout, stderr)
	})
}

func withJob(stderr io.Writer, do func(*job) int) int {
	j, err := newJob()
	if err != nil {
		fmt.Fprintln(stderr, "Error:", err)
		return exitFailed
	}
	return do(j)
}

func (j *job) main(args []string, stdout, stderr io.Writer) int {
	ctx := context.Background()
	if i := slices.Index(args, "--"); i >= 0 {
		args, j.testerArgs = args[:i], args[i+1:]
	}
	j.args = args
	err := placeDeployerFlag(flagx.Parse(j.flags, args))
	switch {
	case j.Help || len(args) == 0:
		j.usage(ctx, stdout)
		return 0
	case j.Version:
		fmt.Fprintf(stdout, "%s-%s %s\n", shim.BinaryName, deployer.Name, buildinfo.Version())
		return 0
	}
	if err == nil {
		err = j.check(ctx)
	}
	defer j.folder.Release()
	redactor := redact.New(j.fullEnv())
	if err != nil {
		fmt.Fprintln(stderr, "Error:", redactor.String(err.Error()))
		return exitUsage
	}
	if j.DryRun {
		var plan strings.Builder
		deployer.Describe(&plan, j.preview, (&execution{job: j}).verbs())
		fmt.Fprint(stdout, redactor.String(plan.String()))
		return 0
	}
	return j.run(ctx, stdout, stderr)
}

func (j *job) fullEnv() environ.Env { return slices.Concat(j.env, j.call.Variables()) }

// check reports every problem in the command line, including the tester's arguments. If it finds none, it
// selects the cluster and claims the folder for the artifacts.
func (j *job) check(ctx context.Context) error {
	var problems, mistakes flagx.Problems
	j.complete(j.flags, &problems)
	if j.Test != "" {
		mistakes.Check("--test="+j.Test, j.checkTester(ctx))
	}
	if err := j.checkCommands(); err != nil {
		mistakes = append(mistakes, err)
	}
	if err := j.call.CheckUpgradeFlags(); err != nil {
		mistakes = append(mistakes, err)
	}
	if !j.deletesExisting() {
		problems = append(problems, mistakes...)
	}

	var planErr error
	in := j.call.Invocation(j.options)
	j.preview, planErr = run.Preview(in)
	if planErr == nil && len(mistakes) == 0 && !j.hasResults() && !j.Down && len(j.preTest)+len(j.postTest) == 0 {
		problems.Addf("there is nothing to do: give --build, --up, --test or --down, or a version to upgrade to")
	}
	if planErr == nil && !j.deletesExisting() {
		j.checkOutageLimit(&problems)
	}
	// The list of failed tests is in the cluster's own folder.
	if planErr == nil && len(problems) == 0 && !j.DryRun {
		j.selection = run.Select(in)
		problems.Check("--artifacts", j.claimArtifacts(ctx))
	}
	problems.Check("--rerun-failed", j.checkRerun())
	j.mistake = mistakes.Err()
	return errors.Join(problems.Err(), planErr)
}

// deletesExisting reports whether the call is to delete a cluster that it does not create. Rejecting such a call would
// leave that cluster running, so it runs Down whatever else is wrong.
func (j *job) deletesExisting() bool { return j.Down && !j.Up && !j.DryRun }

// hasResults reports whether the call does something whose results must reach the artifacts.
func (j *job) hasResults() bool {
	return j.Build || j.Up || j.preview.Plan.Upgrade.Wanted || j.Test != ""
}

func (j *job) checkTester(ctx context.Context) error {
	var err error
	if j.Test == ownTester {
		j.call.Tests, err = testflags.Parse(j.testerArgs)
	}
	if err != nil {
		return j.placeTesterFlag(err)
	}
	// A plan may be checked on a machine that lacks the tester.
	if j.Test == execTester || j.DryRun && slices.Contains(knownTesters, j.Test) {
		return nil
	}
	j.testerPath, err = shim.FindTester(j.Test)
	if err != nil {
		return missingTester(j.Test)
	}
	if j.Test == ownTester || j.DryRun {
		return nil
	}
	_, err = j.testerHelp(ctx)
	return err
}

// testerHelp runs the tester with --help, which is how kubetest2 makes a tester check its arguments.
func (j *job) testerHelp(ctx context.Context) ([]byte, error) {
	ctx, cancel := poll.Within(ctx, time.Minute)
	defer cancel()
	return proc.Command{Path: j.testerPath, Args: append([]string{"--help"}, j.testerArgs...)}.Output(ctx)
}

func (j *job) usage(ctx context.Context, w io.Writer) {
	fmt.Fprintf(w, "Usage: %s %s [flags] [-- tester arguments]\n\nFlags:\n%s", shim.BinaryName, deployer.Name, j.flags.FlagUsages())
	j.testerPath, _ = shim.FindTester(j.Test)
	if j.testerPath != "" {
		help, _ := j.testerHelp(ctx) // On an error, the deployer's help is enough.
		fmt.Fprintf(w, "\n%s", help)
	}
}
