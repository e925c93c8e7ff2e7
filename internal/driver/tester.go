package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

const (
	// ownTester is this project's tester. It checks for itself that a test ran, and can rerun the failed tests.
	ownTester = "kops"
	// execTester is a command, which the driver runs itself. kubetest2's program for that holds all of the
	// command's output in memory, and waits for every background process that has the output open.
	execTester = "exec"
	// resultsWait is the time limit for reading a tester's reports.
	resultsWait = 5 * time.Minute
)

// test runs the tester. If that fails, it looks for the cause in the cluster.
func (e *execution) test(ctx context.Context) error {
	err := deployer.WithCluster(ctx, e.state, e.runTester)
	if ctx.Err() != nil || !e.testsFailed || isLost(err) || hasCause(err, failure.TestOutage) {
		return err
	}
	broken := step.Do(ctx, testresults.RecheckStep, func(ctx context.Context) error { return deployer.Recheck(ctx, e.state) })
	if broken != nil && ctx.Err() == nil {
		return errors.Join(err, fmt.Errorf("after the tests, %w", broken))
	}
	return err
}

// isLost reports whether err says that another call has replaced or deleted the cluster.
func isLost(err error) bool { return hasCause(err, failure.ClusterLost) }

func hasCause(err error, rule failure.Rule) bool {
	return slices.ContainsFunc(failure.In(err), func(cause failure.Cause) bool { return cause.Rule == rule })
}

// runTester runs the tester, and records its results.
func (e *execution) runTester(ctx context.Context) error {
	if err := kubeconfig.Verify(ctx, e.state); err != nil {
		return err
	}
	waiting, cancel := poll.Within(ctx, reportWait)
	defer cancel()
	if err := e.reporter.do(waiting, func(r *report.Report) error { return r.BeforeTester(ctx, e.RunDir()) }); err != nil {
		return err
	}
	testing, stop := e.withOutageLimit(ctx)
	running := runningTests{ctx: testing}
	err := e.startTester(testing, &running)
	if outage := stop(); outage != nil {
		err = outage // How the tester took the signal says nothing.
	}
	found := e.readResults()
	if len(found.summary.Running) == 0 {
		found.summary.Running = running.Tests()
	}
	step.SetTests(ctx, found.summary)
	mayHaveRun := testresults.CheckRan(found.Suites, testresults.AnyTester) == nil
	e.testsFailed = found.AnyFailed() || err != nil && mayHaveRun
	switch {
	case err == nil:
		err = found.Verdict(e.AllowNoTests || e.Test == ownTester, testresults.AnyTester)
	case found.Err != nil:
		klog.Warningf("the counts of the tests may be incomplete: %s", step.OneLine(found.Err.Error()))
	}
	return errors.Join(found.diskErr, err)
}

// startTester runs the tester to its end. tap gets a copy of its standard output.
func (e *execution) startTester(ctx context.Context, tap io.Writer) error {
	if e.Test == execTester {
		step.SetMetadata(ctx, "tester-version", buildinfo.Version())
		return e.userCommand(ctx, e.testerArgs, tap)
	}
	args := e.testerArgs
	if e.AllowNoTests && e.Test == ownTester {
		args = append(slices.Clone(args), "--allow-no-tests")
	}
	err := e.command(ctx, e.testerPath, args, tap)
	return failure.Wrap(withStreams(err), failure.Take(e.RunDir())...)
}

// testResults are the results read from a tester's report files.
type testResults struct {
	testresults.Results
	summary testresults.Summary
	// diskErr is set if the artifacts' disk is full.
	diskErr error
}

// readResults waits only briefly during a shutdown, since Down is next.
func (e *execution) readResults() testResults {
	ctx, cancel := e.shutdown.closing()
	defer cancel()
	ctx, cancel = poll.Within(ctx, resultsWait)
	defer cancel()
	read := make(chan testResults, 1)
	err := e.reporter.do(ctx, func(r *report.Report) (err error) {
		found := testResults{diskErr: r.CheckSpace()}
		found.summary, found.Results, err = r.AfterTester(ctx)
		read <- found
		return err
	})
	select {
	case found := <-read:
		warnIfStale(err)
		return found
	default:
		return testResults{Results: testresults.Results{Err: err}}
	}
}

// runningTests scans a tester's output for the tests in progress, once the tester has been told to stop.
type runningTests struct {
	testresults.Running
	ctx context.Context
}

func (r *runningTests) Write(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		r.Scan(string(p))
	}
	return len(p), nil
}
