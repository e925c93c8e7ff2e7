package kopse2e

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// The limits of the text: entries in a list, and characters in a value.
const (
	mostChanges = 20
	longestText = 160
)

func diffCommand(output *format) *cobra.Command {
	const forms = "an artifacts folder, or the folder or URL of a build in Prow"
	return &cobra.Command{
		Use:   "diff [GREEN] RED",
		Short: "Show what changed between a run that passed and one that failed",
		Long:  "Show what changed between a run that passed and one that failed.\nEach run is " + forms + ".\nGiven only a red build of a Prow job, or the job, it finds the last green one.",
		Example: `  kops-e2e diff yesterday/_artifacts _artifacts
  kops-e2e diff https://prow.k8s.io/view/gs/BUCKET/logs/JOB/{GREEN,RED} -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("diff needs the runs GREEN and RED, or RED alone, and got %d; each is %s", len(args), forms)
			}
			return nil
		},
		RunE: interruptible(func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				green, red, err := findGreen(cmd.Context(), runfiles.NewOpener(cmd.InOrStdin()), args[0])
				if err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
				args = []string{green, red}
			}
			var runs [2]runfiles.Run
			var errs error
			for i, side := range []string{"GREEN", "RED"} {
				opener := runfiles.NewOpener(cmd.InOrStdin())
				run, err := opener.Open(cmd.Context(), args[i])
				if jobs, _ := opener.Jobs(cmd.Context(), args[i]); len(jobs) > 0 {
					err = errors.New("it is a job, and not one of its builds; give a job alone")
				}
				if err == nil && run.Artifacts == nil {
					err = errors.New("it is not a folder; give " + forms)
				}
				runs[i] = run
				if err != nil {
					errs = errors.Join(errs, fmt.Errorf("%s, %s: %w", side, run.Name, err))
				}
			}
			if errs != nil {
				return errs
			}
			result, err := compare.Runs(cmd.Context(), runs[0], runs[1], redact.New(os.Environ()))
			if err != nil {
				return err
			}
			if result.Differences()+len(result.Unchanged) == 0 {
				err = errors.New("no part could be compared in full; check that GREEN and RED are each " + forms)
			}
			return errors.Join(err, output.printForeign(cmd.OutOrStdout(), result, func(w io.Writer) { printDiff(w, result) }))
		}),
	}
}

func printDiff(w io.Writer, r compare.Result) {
	fmt.Fprintf(w, "GREEN is %s\nRED is   %s\n", oneLine(r.Green), oneLine(r.Red))
	if r.Differences() == 0 && len(r.Unchanged) > 0 {
		fmt.Fprintln(w, "\nNothing differs in the parts that were compared.")
	}
	printList(w, "\nVersions", r.Versions, mostChanges, func(v compare.VersionChange) string {
		return changeLine(compare.Change{Path: string(v.Part), Green: v.Green, Red: v.Red}) + below(v.Link)
	})
	printList(w, "\nMachines", r.Machines, mostChanges, changeLine)
	printList(w, "\nCluster spec", r.ClusterSpec, mostChanges, changeLine)
	printList(w, "\nInstance groups", r.InstanceGroups, mostChanges, changeLine)
	printList(w, "\nAdd-on images", r.AddonImages, mostChanges, changeLine)
	printList(w, "\nTests that newly fail", r.NewFailures, mostChanges, func(f compare.NewFailure) string {
		return fmt.Sprintf("%s (%s in GREEN)%s", oneLine(f.Name), f.InGreen, below(f.Reason))
	})
	slower := fmt.Sprintf("\nSteps that took at least %g times as long, and %d seconds more", compare.SlowerFactor, compare.SlowerSeconds)
	printList(w, slower, r.SlowerSteps, mostChanges, stepLine)
	if len(r.Unchanged) > 0 {
		var names []string
		for _, part := range r.Unchanged {
			names = append(names, cmp.Or(unchangedNames[part], string(part)))
		}
		fmt.Fprintf(w, "\nUnchanged: %s.\n", strings.Join(names, ", "))
	}
	printList(w, "\nNot compared", gapLines(r.NotCompared), mostChanges, oneLine)
}

// unchangedNames word the parts that are searched only for what became worse.
var unchangedNames = map[compare.Part]string{compare.Tests: "tests (none newly fails)", compare.StepTimes: "step times (none is much slower)"}

func below(text string) string {
	if text == "" {
		return ""
	}
	return "\n    " + oneLine(text)
}

// changeLine shortens long values to the place where they start to differ.
func changeLine(c compare.Change) string {
	green := []rune(cmp.Or(c.Green, "(not set)"))
	red := []rune(cmp.Or(c.Red, "(not set)"))
	shared := 0
	for shared < min(len(green), len(red)) && green[shared] == red[shared] {
		shared++
	}
	skip := 0
	if max(len(green), len(red)) > longestText && shared > longestText/2 {
		skip = shared - longestText/4
	}
	excerpt := func(value []rune) string {
		text := string(value[skip:min(len(value), skip+longestText)])
		if skip > 0 {
			text = "..." + text
		}
		if len(value) > skip+longestText {
			text += "..."
		}
		return text
	}
	return oneLine(fmt.Sprintf("%s: %s -> %s", c.Path, excerpt(green), excerpt(red)))
}

func stepLine(s compare.SlowerStep) string {
	rounded := func(seconds float64) time.Duration { return time.Duration(seconds) * time.Second }
	line := fmt.Sprintf("%s: %s -> %s", oneLine(s.Name), rounded(s.GreenSeconds), rounded(s.RedSeconds))
	if s.Failed {
		line += ", and did not pass"
	}
	return line
}

// gapLines gives each reason once, after all the parts that it applies to.
func gapLines(gaps []compare.Gap) []string {
	var reasons, lines []string
	parts := map[string][]string{}
	for _, gap := range gaps {
		if !slices.Contains(reasons, gap.Reason) {
			reasons = append(reasons, gap.Reason)
		}
		parts[gap.Reason] = append(parts[gap.Reason], string(gap.Part))
	}
	for _, reason := range reasons {
		lines = append(lines, strings.Join(parts[reason], ", ")+": "+reason)
	}
	return lines
}
