package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const (
	// parallelJobs is how many histories are read at once, and parallelRuns how many runs, each of which takes memory.
	parallelJobs, parallelRuns = 64, 16
	// mostRuns is how many runs of one list the text shows.
	mostRuns = 10
)

func explainSeveral(cmd *cobra.Command, output *format, opener runfiles.Opener, subjects []subject) error {
	ctx := cmd.Context()
	outcomes := make([]compare.Outcome, len(subjects))
	turns := make(chan struct{}, parallelRuns)
	var readers errgroup.Group
	readers.SetLimit(parallelJobs)
	for i, s := range subjects {
		readers.Go(func() error {
			o := compare.Outcome{Run: s.name, Err: s.err}
			if s.job != nil {
				o = latestOf(ctx, opener, *s.job)
			}
			if o.Streak != nil || s.job == nil && s.err == nil {
				turns <- struct{}{}
				o = outcomeOf(ctx, opener, o.Run, o.Streak)
				<-turns
			}
			outcomes[i] = o
			return context.Cause(ctx)
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for _, o := range outcomes {
		warn(cmd.ErrOrStderr(), o.Run+": ", o.Diagnosis.Warnings)
	}
	report := compare.SortByCause(outcomes)
	err := output.printForeign(cmd.OutOrStdout(), report, func(w io.Writer) { printGroups(w, report, len(subjects)) })
	if len(report.Unread) > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %s could not be read", len(report.Unread), wording.Count(len(subjects), "run")))
	}
	return err
}

func outcomeOf(ctx context.Context, opener runfiles.Opener, name string, streak *compare.Streak) compare.Outcome {
	run, err := opener.Open(ctx, name)
	o := compare.Outcome{Run: run.Name, Err: err, Streak: streak}
	if err != nil {
		return o
	}
	o.Diagnosis, o.Err = explain(ctx, run)
	// A run whose pod never started has no log.
	if streak != nil && len(o.Diagnosis.Findings) == 0 && (o.Err == nil || errors.Is(o.Err, diagnose.ErrNoRun)) {
		o.Diagnosis.Findings, o.Err = []diagnose.Finding{unexplained}, nil
	}
	if len(o.Diagnosis.Findings) > 0 && run.Artifacts != nil {
		metadata, _ := run.Metadata() // Without it, a cluster's name is told by its shape.
		o.Cluster = metadata["cluster-name"]
	}
	return o
}

func printGroups(w io.Writer, report compare.Triage, total int) {
	failed := total - len(report.NoFinding) - len(report.Unread) - len(report.Unfinished)
	fmt.Fprintf(w, "%d of %s failed, with %s.\n", failed, wording.Count(total, "run"), wording.Count(len(report.Groups), "cause"))
	for _, group := range report.Groups {
		fmt.Fprintf(w, "\n%s: %s\n", wording.Count(len(group.Runs), "run"), group.Cause)
		printList(w, "  Runs", group.Runs, mostRuns, func(m compare.Member) string {
			if m.Red == nil {
				return "  " + oneLine(m.Run)
			}
			return "  " + oneLine(m.Run) + ": " + describeStreak(*m.Red)
		})
	}
	printList(w, "\nNothing shows a failure in "+wording.Count(len(report.NoFinding), "run"), report.NoFinding, mostRuns, oneLine)
	printList(w, "\nNo run has ended in "+wording.Count(len(report.Unfinished), "job"), report.Unfinished, mostRuns, oneLine)
	printList(w, "\nCould not read "+wording.Count(len(report.Unread), "run"), report.Unread, mostRuns, func(u compare.Unreadable) string {
		return oneLine(u.Run + ": " + u.Error)
	})
}
