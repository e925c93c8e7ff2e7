package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// An execution is a job that is running.
type execution struct {
	*job
	state    *run.State
	console  *progress.Console
	reporter *reporter
	shutdown *shutdown
	// interactive is set when a person can type to the tester.
	interactive bool
	// testsFailed is set if the tester ran tests, or may have, and failed.
	testsFailed bool
	// timeline is this call's, once its last command has ended.
	timeline timeline.File
	// children are what the tester and the user's commands have left running. A later command may need them.
	children proc.Children
}

func (j *job) run(ctx context.Context, stdout, stderr io.Writer) int {
	limits, leave := j.joinScript(ctx)
	var conclusion string
	defer func() { leave(conclusion) }()
	state, err := run.Open(j.call.Invocation(j.options), j.selection)
	if err != nil {
		fmt.Fprintln(stderr, "Error:", redact.New(j.fullEnv()).String(err.Error()))
		return exitUsage
	}
	state.Artifacts.HasReport = true
	// The console needs the shutdown's context, and the shutdown's contexts carry the console's trace.
	untilShutdown, begin := context.WithCancel(ctx)
	defer begin()
	env := j.fullEnv()
	e := &execution{
		job: j, state: state, console: progress.Open(untilShutdown, stdout, stderr, env),
		interactive: progress.IsTerminal(os.Stdin) && progress.IsTerminal(stdout),
	}
	if canAsk(stderr) {
		e.console.Trace.Ask = e.ask
	}
	if limits.cause != nil {
		ctx = run.WithDeadline(ctx, time.Now().Add(limits.work))
	}
	e.shutdown = newShutdown(step.WithTrace(ctx, e.console.Trace), limits.grace)
	context.AfterFunc(e.shutdown.work, begin)
	e.startReporter()
	defer e.shutdown.watch(progress.IsTerminal(stderr))()
	defer e.shutdown.stopCleanup(nil)
	if limits.cause != nil {
		defer e.shutdown.beginAfter(limits.work, limits.cause)()
	}

	err = e.lifeCycle()
	conclusion, err = e.finish(errors.Join(err, e.release()))
	switch signal := e.shutdown.signal.Load(); {
	case signal != 0:
		return 128 + int(signal)
	case err != nil:
		return exitFailed
	}
	return 0
}

// release gives up what the call holds. The lock in the state store lapses by itself, so it holds up no shutdown.
func (e *execution) release() error {
	defer klog.Flush()
	closing, cancel := e.shutdown.closing()
	defer cancel()
	e.state.Claim.Release(closing)
	return run.Release(context.Background(), e.state)
}

// lifeCycle runs the verbs in kubetest2's order. Down runs once if it was asked for, whatever came before.
func (e *execution) lifeCycle() error {
	step.SetMetadata(e.shutdown.work, "kubetest-version", e.env.Get("KUBETEST2_VERSION"))
	step.SetMetadata(e.shutdown.work, "deployer-version", buildinfo.Version())
	// A job that cannot write its report should not start, but the Down of an existing cluster must still run.
	var artifactsErr error
	if e.hasResults() {
		artifactsErr = e.checkArtifacts()
	}
	if artifactsErr != nil && !e.deletesExisting() {
		return artifactsErr
	}
	if e.folder.Note != "" {
		klog.Info(e.folder.Note)
	}
	if e.Test == "" && len(e.testerArgs) > 0 {
		klog.Warning("the arguments after -- are not used, since there is no --test")
	}
	err := cmp.Or(run.Init(e.shutdown.work, e.state), e.mistake, artifactsErr)
	setUp := err == nil
	// Until its last command has ended, a job may still write its files, or read them.
	endCommands := sync.OnceFunc(func() {
		e.timeline = deployer.StopWatching(e.shutdown.cleanup, e.state)
		e.children.End()
		e.state.Artifacts.MaskFiles(e.state.Secrets.CatchUp)
	})
	for _, v := range e.verbs() {
		if v.Phase > deployer.AfterTest {
			endCommands()
		}
		if !v.Wanted(e.preview.Plan) || !e.isDue(v.Phase, setUp, err == nil) {
			continue
		}
		err = errors.Join(err, e.runVerb(v))
		setUp = setUp && (v.Phase != deployer.Setup || err == nil)
	}
	return err
}

// isDue reports whether a verb of the phase should run. setUp says that the Setup verbs have passed, and
// passed that all verbs so far have.
func (e *execution) isDue(phase deployer.Phase, setUp, passed bool) bool {
	switch phase {
	case deployer.Setup, deployer.Test:
		return passed
	case deployer.AfterTest:
		return setUp && e.shutdown.work.Err() == nil
	case deployer.Publish:
		return passed && e.shutdown.signal.Load() == 0
	case deployer.Dump:
		return !passed
	default:
		return true
	}
}

// runVerb writes the report before and after the verb, since Prow may upload it, or kill the process, at any
// time. Before a dump or a deletion, it waits only briefly for the first write. It never waits for the second.
func (e *execution) runVerb(v deployer.Verb) error {
	ctx, wait := e.shutdown.work, reportWait
	switch v.Phase {
	case deployer.Dump:
		var cancel context.CancelFunc
		ctx, cancel = e.shutdown.dumpContext()
		defer cancel()
		wait = briefWait
	case deployer.Cleanup, deployer.Publish:
		ctx, wait = e.shutdown.cleanup, briefWait
	default:
	}
	defer e.reporter.writeLater(ctx)
	err := step.Do(ctx, v.Name, func(ctx context.Context) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		waiting, cancel := poll.Within(ctx, wait)
		defer cancel()
		warnIfStale(e.reporter.write(waiting))
		if v.Phase == deployer.Dump {
			return step.Warn(v.Run(ctx, e.state))
		}
		return v.Run(ctx, e.state)
	})
	if v.Phase == deployer.Dump {
		return nil // The run has failed already, for a reason that matters more.
	}
	return err
}

// checkArtifacts writes the first report. After a signal it returns nil, so that the verbs report the signal
// and Down runs.
func (e *execution) checkArtifacts() error {
	ctx, cancel := poll.Within(e.shutdown.work, reportWait)
	defer cancel()
	if err := e.reporter.write(ctx); err != nil && e.shutdown.work.Err() == nil {
		return fmt.Errorf("--artifacts: name a directory that can be written: %w", err)
	}
	return nil
}
