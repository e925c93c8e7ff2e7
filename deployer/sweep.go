package deployer

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// sweeps reports whether the sweeper deletes what kops leaves. If not, kops' failure is Down's.
func (p *plan) sweeps() bool { return p.aws != nil && p.Sweep == sweepDelete }

// sweepLeftovers deletes the run's buckets and whatever kops has left.
func (r *run) sweepLeftovers(ctx context.Context, seen sighting) error {
	report, err := r.sweep(ctx, seen.target, "sweep.json")
	left := slices.DeleteFunc(report.Deleted, func(res sweep.Resource) bool { return res.Kind == sweep.KindBucket })
	step.Note(ctx, "swept-resources", strconv.Itoa(len(left)))
	if len(left) == 0 {
		return err
	}
	if !seen.forKops && r.sweeps() {
		klog.Infof("swept %d resources without kops; sweep.json lists them", len(left))
		return err
	}
	const shown = 10
	klog.Warningf("kops left %d resources behind, which may be a fault of kops; sweep.json lists them all", len(left))
	if !r.sweeps() {
		klog.Warningf("they stay, since --sweep is %s", r.Sweep)
	}
	for _, res := range left[:min(shown, len(left))] {
		klog.Warningf("  %s", res)
	}
	return err
}

// sweep runs the sweeper as --sweep says, and writes its report. The run's own buckets
// go in either mode, but not while kops, which is then all that deletes, needs the spec in them.
func (r *run) sweep(ctx context.Context, target sweep.Target, artifact string) (sweep.Report, error) {
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return sweep.Report{}, err
	}
	report, err := sweep.Sweep(ctx, cfg, target, sweep.Options{DryRun: !r.sweeps()})
	if report.DryRun && err == nil && specHolder(report.Deleted) < 0 {
		target.Kinds = []string{sweep.KindBucket}
		_, err = sweep.Sweep(ctx, cfg, target, sweep.Options{})
	}
	for _, warning := range report.Warnings {
		klog.Warning(warning)
	}
	if len(report.Kept) > 0 {
		klog.Warningf("kept %d resources that may not be this cluster's alone, such as %s", len(report.Kept), report.Kept[0])
	}
	if writeErr := safefile.WriteJSON(filepath.Join(r.artifacts, artifact), report, 0o644); writeErr != nil {
		klog.Warning(writeErr)
	}
	return report, err
}
