package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// mostCleared is how many cleared findings the text shows.
const mostCleared = 5

func explainCommand(output *format) *cobra.Command {
	return &cobra.Command{
		Use:   "explain PATH|URL|-...",
		Short: "Say why a run failed, or group several runs or jobs by their cause",
		Example: `  kops-e2e explain _artifacts
  kops-e2e explain https://prow.k8s.io/view/gs/BUCKET/logs/JOB/BUILD
  kops-e2e explain https://prow.k8s.io/job-history/gs/BUCKET/logs/JOB
  kops-e2e explain 'gs://BUCKET/logs/e2e-kops-*'
  kops-e2e explain build-log.txt.gz -o json
  kops-e2e explain $(cat red-jobs.txt)`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("explain needs a run: an artifacts folder, a log, the URL of a job in Prow, or - for standard input")
			}
			return nil
		},
		RunE: interruptible(func(cmd *cobra.Command, args []string) error {
			opener := runfiles.NewOpener(cmd.InOrStdin())
			subjects := subjectsOf(cmd.Context(), opener, args)
			if len(args) == 1 && subjects[0].err != nil {
				return fmt.Errorf("%s: %w", args[0], subjects[0].err)
			}
			if len(args) > 1 || subjects[0].job != nil {
				return explainSeveral(cmd, output, opener, subjects)
			}
			return explainOne(cmd, output, opener, args[0])
		}),
	}
}

func explainOne(cmd *cobra.Command, output *format, opener runfiles.Opener, name string) error {
	var d diagnose.Diagnosis
	run, err := opener.Open(cmd.Context(), name)
	if err == nil {
		d, err = explain(cmd.Context(), run)
	}
	if cmd.Context().Err() != nil {
		return err
	}
	warn(cmd.ErrOrStderr(), "", d.Warnings)
	if err != nil {
		err = fmt.Errorf("%s: %w", run.Name, err)
		if len(d.Findings) == 0 {
			return err
		}
	}
	return errors.Join(err, output.printForeign(cmd.OutOrStdout(), d, func(w io.Writer) { printDiagnosis(w, d) }))
}

func explain(ctx context.Context, run runfiles.Run) (diagnose.Diagnosis, error) {
	if run.Job == nil {
		return explainLog(ctx, run)
	}
	d, err := diagnose.Run(ctx, run)
	if err == nil || len(d.Findings) > 0 || run.OpenLog == nil {
		return d, err
	}
	// The log may be readable when the rest of the job is not.
	if fromLog, logErr := explainLog(ctx, run); logErr == nil {
		fromLog.Warnings = append(fromLog.Warnings, "only the build log was read: "+err.Error())
		return fromLog, nil
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; check the URL, or download the job if its bucket is not public", err)
	}
	return d, err
}

func explainLog(ctx context.Context, run runfiles.Run) (diagnose.Diagnosis, error) {
	log, err := run.OpenLog()
	if err != nil {
		return diagnose.Diagnosis{}, err
	}
	defer log.Close()
	return diagnose.Log(ctx, log)
}

func warn(w io.Writer, prefix string, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "Warning:", oneLine(sanitized(prefix+warning)))
	}
}

func printDiagnosis(w io.Writer, d diagnose.Diagnosis) {
	if len(d.Findings) == 0 {
		fmt.Fprintln(w, "Nothing here shows a failure.")
	}
	for i, finding := range d.Findings {
		title := "\nAlso: "
		if i == 0 {
			title = "Cause: "
		}
		fmt.Fprintf(w, "%s%s\n", title, finding)
	}
	if d.MoreFindings {
		fmt.Fprintf(w, "\nThere are more findings than these %d.\n", len(d.Findings))
	}
	printList(w, "\nWaited for and then cleared, so not the cause", d.Cleared, mostCleared, func(f diagnose.Finding) string {
		if f.Seconds > 0 {
			return fmt.Sprintf("%s (for %s)", f.Summary, time.Duration(f.Seconds)*time.Second)
		}
		return f.Summary
	})
}
