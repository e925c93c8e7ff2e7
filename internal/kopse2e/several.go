package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	// parallelRuns is how many runs are read at once.
	parallelRuns = 4
	// mostRuns is how many runs of one list the text shows.
	mostRuns = 10
)

func explainSeveral(cmd *cobra.Command, output *format, opener runfiles.Opener, args []string) error {
	// A run that is named twice counts once. Standard input could not be read twice anyway.
	var names []string
	for _, name := range args {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	outcomes := make([]compare.Outcome, len(names))
	var readers errgroup.Group
	readers.SetLimit(parallelRuns)
	for i, name := range names {
		readers.Go(func() error {
			outcomes[i] = outcomeOf(cmd.Context(), opener, name)
			return context.Cause(cmd.Context())
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for _, o := range outcomes {
		warn(cmd.ErrOrStderr(), o.Run+": ", o.Diagnosis.Warnings)
	}
	report := compare.SortByCause(outcomes)
	err := output.printForeign(cmd.OutOrStdout(), report, func(w io.Writer) { printGroups(w, report, len(names)) })
	if len(report.Unread) > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %s could not be read", len(report.Unread), wording.Count(len(names), "run")))
	}
	return err
}

func outcomeOf(ctx context.Context, opener runfiles.Opener, name string) compare.Outcome {
	run, err := opener.Open(ctx, name)
	o := compare.Outcome{Run: run.Name, Err: err}
	if err != nil {
		return o
	}
	o.Diagnosis, o.Err = explain(ctx, run)
	if len(o.Diagnosis.Findings) > 0 && run.Artifacts != nil {
		metadata, _ := run.Metadata() // Without it, a cluster's name is told by its shape.
		o.Cluster = metadata["cluster-name"]
	}
	return o
}

func printGroups(w io.Writer, report compare.Triage, total int) {
	failed := total - len(report.NoFinding) - len(report.Unread)
	fmt.Fprintf(w, "%d of %s failed, with %s.\n", failed, wording.Count(total, "run"), wording.Count(len(report.Groups), "cause"))
	for _, group := range report.Groups {
		fmt.Fprintf(w, "\n%s: %s\n", wording.Count(len(group.Runs), "run"), group.Cause)
		printList(w, "  Runs", group.Runs, mostRuns, func(m compare.Member) string { return "  " + oneLine(m.Run) })
	}
	printList(w, "\nNothing shows a failure in "+wording.Count(len(report.NoFinding), "run"), report.NoFinding, mostRuns, oneLine)
	printList(w, "\nCould not read "+wording.Count(len(report.Unread), "run"), report.Unread, mostRuns, func(u compare.Unreadable) string {
		return oneLine(u.Run + ": " + u.Error)
	})
}
