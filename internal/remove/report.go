package remove

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// shownResources is how many resources of a list the log names. The report has them all.
const shownResources = 10

// LogResources logs the first few resources.
func LogResources(resources []sweep.Resource) {
	for _, r := range resources[:min(shownResources, len(resources))] {
		klog.Warningf("  %s", step.OneLine(r.String()))
	}
}

// LogReport logs what a sweep went on without, and what it did not delete because that may be someone else's.
func LogReport(report sweep.Report) {
	for _, warning := range report.Warnings {
		klog.Info(step.OneLine(warning))
	}
	if len(report.Kept) > 0 {
		klog.Warningf("kept %s that may not be this cluster's alone", wording.Count(len(report.Kept), "resource"))
		LogResources(report.Kept)
	}
}

// WriteReport saves a sweep's report among the artifacts. It only warns of a failure.
func WriteReport(ctx context.Context, s *run.State, name string, report sweep.Report) {
	if report.Deleted == nil {
		report.Deleted = []sweep.Resource{}
	}
	if err := s.Artifacts.WriteJSON(ctx, name, report); err != nil {
		klog.Warning(err)
	}
}
