package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// How far back explain looks for a green build, and diff does. The first is multiplied by the number of red jobs.
const explainedBuilds, searchedBuilds = 50, 1000

// A subject is what explain reads: a job's latest result, or else the run of that name.
type subject struct {
	name string
	job  *runfiles.Job
	err  error
}

// subjectsOf expands the jobs and patterns among args. What is named twice counts once, and standard input could not be read twice.
func subjectsOf(ctx context.Context, opener runfiles.Opener, args []string) []subject {
	var subjects []subject
	seen := map[string]bool{}
	add := func(s subject) {
		if !seen[s.name] {
			seen[s.name] = true
			subjects = append(subjects, s)
		}
	}
	for _, name := range args {
		jobs, err := opener.Jobs(ctx, name)
		if len(jobs) == 0 {
			add(subject{name: name, err: err})
		}
		for _, job := range jobs {
			add(subject{name: job.Name, job: &job})
		}
	}
	return subjects
}

// latestOf returns a job's outcome without its diagnosis. Its Streak is nil unless the job is red.
func latestOf(ctx context.Context, opener runfiles.Opener, job runfiles.Job) compare.Outcome {
	history, err := opener.History(ctx, job, "", explainedBuilds)
	switch {
	case err != nil:
		return compare.Outcome{Run: job.Name, Err: err}
	case len(history.Red) == 0 && history.Green.Passed:
		return compare.Outcome{Run: history.Green.Run}
	case len(history.Red) == 0:
		return compare.Outcome{Run: job.Name, Unfinished: true}
	}
	first := history.Red[len(history.Red)-1]
	streak := &compare.Streak{Job: job.Name, Since: first.Finished, Latest: history.Red[0].Finished, Runs: len(history.Red), OrLonger: history.IsCut, LastGreen: history.Green.Run}
	return compare.Outcome{Run: history.Red[0].Run, Streak: streak}
}

// unexplained stands for the cause of a run that only Prow calls red.
var unexplained = diagnose.Finding{
	Rule: "unknown", Blame: diagnose.Unknown, Summary: "Prow says that the run failed, and its files do not show why.", Evidence: []string{},
	Next: "Read its build log, and podinfo.json if its pod never ran.",
}

func describeStreak(s compare.Streak) string {
	since, runs := s.Since.Format(time.DateOnly+" 15:04 MST"), wording.Count(s.Runs, "run")
	if s.OrLonger {
		since, runs = "before "+since, "at least "+runs
	}
	return fmt.Sprintf("red since %s, for %s, the last on %s", since, runs, s.Latest.Format(time.DateOnly))
}

// findGreen returns the last green run before a red one. name may also be a job's, whose latest run is then the red one.
func findGreen(ctx context.Context, opener runfiles.Opener, name string) (green, red string, err error) {
	jobs, err := opener.Jobs(ctx, name)
	job, build, isBuild := opener.JobOf(ctx, name)
	switch {
	case err != nil:
		return "", "", err
	case len(jobs) == 1:
		job, build = jobs[0], ""
	case !isBuild:
		return "", "", errors.New("it is not one Prow job or one of its builds, so give the green run before it: kops-e2e diff GREEN RED")
	}
	history, err := opener.History(ctx, job, build, searchedBuilds)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("%s: %w", job.Name, err)
	case !history.Green.Passed:
		return "", "", fmt.Errorf("%s has no green run among the %d before it, so name one: kops-e2e diff GREEN RED", job.Name, len(history.Red))
	case build != "":
		return history.Green.Run, name, nil
	case len(history.Red) == 0:
		return "", "", fmt.Errorf("its latest run is green: %s", history.Green.Run)
	}
	return history.Green.Run, history.Red[0].Run, nil
}
