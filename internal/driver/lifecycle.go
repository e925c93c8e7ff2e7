package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// An execution is a job that is running.
type execution struct {
	*job
	console *progress.Console
	report  *report.Report
	clock   *clock
	// interactive is set when a person can type to the tester.
	interactive bool
}

func (j *job) run(ctx context.Context, stdout, stderr io.Writer) int {
	e := &execution{
		job: j, console: progress.Open(ctx, stdout, stderr, j.fullEnv()),
		report:      report.Open(artifacts.BaseDir(), j.fullEnv(), j.Build || j.Up),
		interactive: progress.IsTerminal(os.Stdin) && progress.IsTerminal(stdout),
	}
	e.report.OmitTest = j.SkipJUnit
	e.clock = newClock(step.WithJournal(ctx, e.console.Journal), j.GracePeriod)
	defer e.clock.watch(progress.IsTerminal(stderr))()
	defer e.clock.stopCleanup(nil)
	if j.Deadline > 0 {
		work := j.Deadline
		if j.Down {
			work -= j.GracePeriod
		}
		defer time.AfterFunc(work, func() { e.clock.cutShort(fmt.Errorf("reached the --deadline of %s", j.Deadline)) }).Stop()
	}

	err := errors.Join(e.lifeCycle(), j.deployer.Finish())
	e.console.Close()
	if spans := e.console.Journal.Spans(); len(spans) > 0 {
		progress.Recap(e.console.Journal.Stderr, spans, e.console.Colour)
	}
	if err != nil {
		e.explain(err)
	}
	switch signal := e.clock.signal.Load(); {
	case signal != 0:
		return 128 + int(signal)
	case err != nil:
		return exitFailed
	}
	return 0
}

// explain ends the output with the cause of the first verb that failed.
func (e *execution) explain(err error) {
	out := e.console.Journal.Stderr
	fmt.Fprintf(out, "\nError: %s\n", redact.New(e.fullEnv()).String(err.Error()))
	for _, span := range e.console.Journal.Spans() {
		if cause, ok := e.report.Cause(span.Title()); ok && span.Result == step.Failed {
			fmt.Fprintf(out, "\nReport: %s\n\nCause: %s\n", e.report.Page(), cause)
			return
		}
	}
}

// lifeCycle runs the verbs in kubetest2's order. Down runs once if it was asked for, whatever came before.
func (e *execution) lifeCycle() error {
	step.Note(e.clock.work, "kubetest-version", e.env.Get("KUBETEST2_VERSION"))
	step.Note(e.clock.work, "deployer-version", e.deployer.Version())
	// A job that cannot report should not start, but a lone Down must.
	if err := e.report.Write(e.clock.cleanup, e.console.Journal); err != nil && (e.Build || e.Up || e.Test != "") {
		return fmt.Errorf("--artifacts: name a directory that can be written: %w", err)
	}
	err := e.deployer.InitContext(e.clock.work)
	if err == nil {
		err = e.work(e.clock.work)
	}
	switch {
	case e.Down:
		err = errors.Join(err, e.verb(e.clock.cleanup, "Down", func(ctx context.Context) error { return e.deployer.DownContext(ctx, e.clock.dumping) }))
	case err != nil && (e.Up || e.Test != ""):
		_ = e.verb(e.clock.dumping, "DumpClusterLogs", func(ctx context.Context) error { return step.Warn(e.deployer.DumpContext(ctx)) })
	}
	return err
}

func (e *execution) work(ctx context.Context) error {
	for _, verb := range []struct {
		name   string
		wanted bool
		do     func(context.Context) error
	}{
		{"Build", e.Build, e.deployer.BuildContext},
		{"Up", e.Up, e.deployer.UpContext},
		{"PreTestCmd", len(e.preTest) > 0, e.userCommand(e.preTest)},
	} {
		if !verb.wanted {
			continue
		}
		if err := e.verb(ctx, verb.name, verb.do); err != nil {
			return err
		}
	}
	var testErr, afterErr error
	if e.Test != "" {
		testErr = e.verb(ctx, "Test", e.runTester)
	}
	if len(e.postTest) > 0 && ctx.Err() == nil {
		afterErr = e.verb(ctx, "PostTestCmd", e.userCommand(e.postTest))
	}
	if e.Test != "" {
		afterErr = errors.Join(afterErr, e.deployer.PostTestContext(ctx, errors.Join(testErr, afterErr, context.Cause(ctx))))
	}
	e.writeReport()
	return errors.Join(testErr, afterErr)
}

// verb writes the report before and after, since Prow may upload it, or kill the process, at any time.
func (e *execution) verb(ctx context.Context, name string, do func(context.Context) error) error {
	defer e.writeReport()
	return step.Do(ctx, name, func(ctx context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		e.writeReport()
		return do(ctx)
	})
}

func (e *execution) writeReport() {
	if err := e.report.Write(e.clock.cleanup, e.console.Journal); err != nil {
		klog.Warningf("the report is not up to date: %s", step.Calm(err.Error()))
	}
}
