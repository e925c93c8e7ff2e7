package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/parse/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/health"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/kubeconfig"
)

// ownTester is this project's tester. It checks for itself that a test ran, and can rerun the failed tests.
const ownTester = "kops"

// test runs the tester. If that fails, it looks for the cause in the cluster.
func (e *execution) test(ctx context.Context) error {
	err := kubeconfig.WithCluster(ctx, e.state, func(ctx context.Context) error { return e.state.Secrets.Around(ctx, e.runTester) })
	if ctx.Err() != nil || !e.testsFailed || isLost(err) {
		return err
	}
	broken := step.Do(ctx, testresults.RecheckStep, func(ctx context.Context) error { return health.Recheck(ctx, e.state) })
	if broken != nil && ctx.Err() == nil {
		return errors.Join(err, fmt.Errorf("after the tests, %w", broken))
	}
	return err
}

// isLost reports whether err says that another call has replaced or deleted the cluster.
func isLost(err error) bool {
	return slices.ContainsFunc(failure.In(err), func(cause failure.Cause) bool { return cause.Rule == failure.ClusterLost })
}

// runTester runs the tester, and records its results.
func (e *execution) runTester(ctx context.Context) error {
	kubeconfig.RecordServerVersion(ctx, e.state)
	waiting, cancel := poll.Within(ctx, reportWait)
	defer cancel()
	if err := e.reporter.do(waiting, func(r *report.Report) error { return r.BeforeTester(ctx, e.RunDir()) }); err != nil {
		return err
	}
	args := e.testerArgs
	if e.AllowNoTests && e.Test == ownTester {
		args = append(slices.Clone(args), "--allow-no-tests")
	}
	if e.Test == "exec" {
		args = protectScript(args, e.commandEnv())
	}
	running := runningTests{ctx: ctx}
	err := e.command(ctx, e.testerPath, args, &running)
	if e.Test == "exec" && len(args) > 0 {
		err = explainExec(args[0], err)
	} else {
		err = failure.Wrap(withStreams(err), failure.Take(e.RunDir())...)
	}

	found := e.readResults()
	if len(found.summary.Running) == 0 {
		found.summary.Running = running.Tests()
	}
	step.SetTests(ctx, found.summary)
	noTests := testresults.CheckRan(ginkgoSuites(found.suites), testresults.FilterNames{Focus: "the focus", Skip: "the skip pattern", Labels: "the label filter"})
	e.testsFailed = proc.ExitCode(err) > 0 && noTests == nil
	if err == nil && !e.AllowNoTests && e.Test != ownTester {
		err = noTests
	}
	return errors.Join(found.diskErr, err)
}

// ginkgoSuites returns the suites if Ginkgo ran them all, and otherwise none.
func ginkgoSuites(suites []testresults.Suite) []testresults.Suite {
	if slices.ContainsFunc(suites, func(s testresults.Suite) bool { return s.Filters == nil }) {
		return nil
	}
	return suites
}

// testResults are the results read from a tester's report files.
type testResults struct {
	summary testresults.Summary
	suites  []testresults.Suite
	// diskErr is set if the artifacts' disk is full.
	diskErr error
}

// readResults waits only briefly during a shutdown, since Down is next.
func (e *execution) readResults() testResults {
	ctx, cancel := e.shutdown.closing()
	defer cancel()
	ctx, cancel = poll.Within(ctx, reportWait)
	defer cancel()
	read := make(chan testResults, 1)
	err := e.reporter.do(ctx, func(r *report.Report) (err error) {
		found := testResults{diskErr: r.CheckSpace()}
		found.summary, found.suites, err = r.AfterTester(ctx)
		read <- found
		return err
	})
	if err != nil {
		klog.Warningf("the counts of the tests may be incomplete: %s", step.OneLine(err.Error()))
	}
	select {
	case found := <-read:
		return found
	default:
		return testResults{}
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
