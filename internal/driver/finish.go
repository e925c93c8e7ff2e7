package driver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// finish writes the last report, masks the artifacts, prints the recap and what is left running, ends the output with
// the cause of the first verb that failed, and waits for the output to be read. It returns that cause, and the run's error.
func (e *execution) finish(err error) (string, error) {
	e.console.Stop()
	conclusion, reportErr := e.lastReport()
	e.maskArtifacts()
	// The report on disk still says that a verb did not finish, so the exit code must be a failure too.
	if err == nil && e.hasResults() && isRefusedWrite(reportErr) {
		err = fmt.Errorf("the results could not be written: %w", reportErr)
	} else {
		warnIfStale(reportErr)
	}
	out, redactor := e.console.Log, redact.New(e.fullEnv())
	spans := e.console.Trace.Spans()
	if len(spans) > 0 {
		progress.Recap(out, spans, e.console.Colour)
	}
	for _, span := range spans {
		if tests := span.Tests; tests != nil && (tests.Counted || len(tests.Running) > 0) {
			fmt.Fprintf(out, "\n%s", redactor.String(e.timeline.Annotate(*tests).String()+e.rerunHint(*tests)))
		}
	}
	fmt.Fprint(out, redactor.String(timelineNote(e.timeline)))
	fmt.Fprint(out, redactor.String(e.runningNote(err)))
	if err != nil {
		fmt.Fprintf(out, "\nError: %s\n%s", redactor.String(err.Error()), conclusion)
	}
	e.deliverOutput()
	return conclusion, err
}

// timelineNote lists what happened to the cluster, which is news even if no test failed. It is "" for a healthy cluster.
func timelineNote(file timeline.File) string {
	texts := timeline.Texts(file.Unplanned())
	if len(texts) == 0 {
		return ""
	}
	return "\nWarning: while the cluster was in use (times in UTC),\n  " + strings.Join(wording.First(texts, 10), "\n  ") + "\n"
}

func isRefusedWrite(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS)
}

func (e *execution) lastReport() (conclusion string, err error) {
	ctx, cancel := e.shutdown.closing()
	defer cancel()
	ctx, cancel = poll.Within(ctx, reportWait)
	defer cancel()
	if len(e.console.Trace.Spans()) == 0 {
		return "", nil
	}
	err = e.reporter.write(ctx)
	return e.reporter.conclusion(ctx), err
}

func (e *execution) maskArtifacts() {
	ctx, cancel := e.shutdown.closing()
	defer cancel()
	e.state.Artifacts.FinishMasking(ctx)
	e.state.Secrets.Stop()
}

func (e *execution) deliverOutput() {
	ctx, cancel := e.shutdown.closing()
	defer cancel()
	// After Down, waiting for a slow reader such as a pager keeps no cluster running. Without --down, a script
	// may be waiting to run Down next, so the wait is limited.
	stallLimit := progress.StallLimit
	if e.Down {
		stallLimit = math.MaxInt64
	}
	loss := e.console.Flush(ctx, stallLimit)
	if loss == "" {
		return
	}
	// The warning may be lost too, so the artifacts get it as well.
	klog.Warning(loss)
	step.SetMetadata(ctx, "output-warning", loss)
	ctx, cancel = poll.Within(context.WithoutCancel(ctx), briefWait)
	defer cancel()
	warnIfStale(e.reporter.write(ctx))
	e.console.Flush(ctx, briefWait)
}
