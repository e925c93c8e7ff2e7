package remove

import (
	"context"
	"errors"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
)

// shownResources is how many resources of a list the log names. The report has them all.
const shownResources = 10

// WithSweeper runs the sweeper as --sweep says, and counts what it deleted. With --sweep=report it
// still deletes the run's own buckets, unless one holds the spec that kops needs for another try.
// report.Deleted then holds what the sweeper would have deleted.
func WithSweeper(ctx context.Context, s *run.State, target sweep.Target) (report sweep.Report, deleted int, err error) {
	sweeper := s.Capabilities().Sweeper
	report, err = sweep.Sweep(ctx, sweeper, target, sweep.Options{DryRun: !s.Sweeps()})
	if !report.DryRun {
		deleted = len(report.Deleted)
	} else if err == nil && !sweep.HasSpec(report.Deleted) {
		var buckets sweep.Report
		target.Roles = []sweep.Role{sweep.RoleBucket}
		buckets, err = sweep.Sweep(ctx, sweeper, target, sweep.Options{})
		deleted = len(buckets.Deleted)
	}
	for _, warning := range report.Warnings {
		klog.Info(step.OneLine(warning))
	}
	LogKept(report.Kept)
	return report, deleted, err
}

// Stores deletes buckets that a run created, on a cloud without a sweeper.
func Stores(ctx context.Context, s *run.State, urls []string) error {
	var errs []error
	for _, url := range urls {
		errs = append(errs, s.Plan.Cloud.DeleteStore(ctx, url, s.Cluster()))
	}
	return errors.Join(errs...)
}

// LogKept warns of the resources that the sweeper did not delete because they may be someone else's.
func LogKept(kept []sweep.Resource) {
	if len(kept) > 0 {
		klog.Warningf("kept %s that may not be this cluster's alone", textlist.Count(len(kept), "resource"))
		LogResources(kept)
	}
}

// LogResources logs the first few resources.
func LogResources(resources []sweep.Resource) {
	for _, r := range resources[:min(shownResources, len(resources))] {
		klog.Warningf("  %s", step.OneLine(r.String()))
	}
}

// WriteReport saves a sweep's report among the artifacts. It only warns of a failure.
func WriteReport(ctx context.Context, s *run.State, name string, report sweep.Report) {
	if err := safefile.WriteArtifactJSON(ctx, filepath.Join(s.Plan.Artifacts, name), report); err != nil {
		klog.Warning(err)
	}
}
