package deployer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

const (
	// deletePause is how often kops retries what is blocked. Each round is only a few calls.
	deletePause = 2 * time.Second
	// stallCheck is how long kops may delete nothing before the cloud is asked why.
	stallCheck = 10 * time.Second
	// stallLimit allows for load balancers, whose network interfaces linger unseen.
	stallLimit = 3 * time.Minute
)

// deleteCluster gives kops the first go. Where the sweeper follows, kops' failure is only a warning.
func (r *run) deleteCluster(ctx context.Context, target sweep.Target) error {
	if r.aws == nil || r.Sweep == sweepReport {
		return r.kopsDelete(ctx, r.kops(), nil)
	}
	if err := r.checkNamesakes(ctx, target); err != nil {
		return step.Warn(err)
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := poll.Within(ctx, time.Until(deadline)/2)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var progress atomic.Int64
	go func() { stop(r.watchForStall(ctx, target, &progress)) }()
	return step.Warn(r.kopsDelete(ctx, r.kops(), func(lines []byte) {
		progress.Add(int64(bytes.Count(lines, []byte("\tok\n"))))
	}))
}

// checkNamesakes fails if kops would take a neighbour's queues or rules, which it finds by prefix alone.
func (r *run) checkNamesakes(ctx context.Context, target sweep.Target) error {
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return err
	}
	target.Kinds = []string{"queue", "event-rule"}
	listing, _ := sweep.List(ctx, cfg, target) // What cannot be listed now, the sweep reports.
	if len(listing.Namesakes) > 0 {
		return fmt.Errorf("kops would also delete %s, which is not this cluster's, so the sweeper does it all", listing.Namesakes[0])
	}
	return nil
}

func (r *run) kopsDelete(ctx context.Context, client kops.Client, see func(lines []byte)) error {
	args := client.Delete(deletePause, r.DeleteTimeout)
	log := r.openLog("kops.log", "kops delete cluster")
	defer log.Close()
	if err := client.Run(ctx, args, log.also(see), log.also(nil)); err != nil && !errors.Is(err, kops.ErrNoCluster) {
		return fmt.Errorf("kops delete: %w", err)
	}
	return nil
}

// watchForStall returns when kops is stuck. It lists only once, so what it has
// missed can block it until its time is up, while the sweeper could go on.
func (r *run) watchForStall(ctx context.Context, target sweep.Target, progress *atomic.Int64) error {
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return err
	}
	target.Kinds = []string{sweep.KindGroup, sweep.KindInstance, "nat-gateway", "network-interface", "vpc-endpoint", "elastic-ip", "security-group"}
	for moved, deleted := time.Now(), int64(0); poll.Sleep(ctx, stallCheck) == nil; {
		if now := progress.Load(); now != deleted {
			moved, deleted = time.Now(), now
			continue
		}
		listing, err := sweep.List(ctx, cfg, target)
		switch hidden := slices.IndexFunc(listing.Owned, sweep.Resource.HiddenFromKops); {
		case err == nil && slices.ContainsFunc(listing.Owned, func(res sweep.Resource) bool { return res.Going }):
			moved = time.Now()
		case hidden >= 0 && deleted > 0:
			return fmt.Errorf("it is stuck, and cannot see %s", listing.Owned[hidden])
		case time.Since(moved) > stallLimit:
			return fmt.Errorf("it has deleted nothing for %s", stallLimit)
		}
	}
	return context.Cause(ctx)
}

// sweepLeftovers deletes the run's buckets and whatever kops has left.
func (r *run) sweepLeftovers(ctx context.Context, seen sighting) error {
	report, err := r.sweep(ctx, seen.target, "sweep.json")
	left := slices.DeleteFunc(report.Deleted, func(res sweep.Resource) bool { return res.Kind == sweep.KindBucket })
	step.Note(ctx, "swept-resources", strconv.Itoa(len(left)))
	if len(left) == 0 {
		return err
	}
	if !seen.forKops {
		klog.Infof("swept %d resources without kops; sweep.json lists them", len(left))
		return err
	}
	const shown = 10
	klog.Warningf("kops left %d resources behind, which may be a fault of kops; sweep.json lists them all", len(left))
	for _, res := range left[:min(shown, len(left))] {
		klog.Warningf("  %s", res)
	}
	return err
}

// sweep runs the sweeper as --sweep says, and writes its report. The run's own buckets go in either mode.
func (r *run) sweep(ctx context.Context, target sweep.Target, artifact string) (sweep.Report, error) {
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return sweep.Report{}, err
	}
	report, err := sweep.Sweep(ctx, cfg, target, sweep.Options{DryRun: r.Sweep == sweepReport})
	if report.DryRun {
		target.Kinds = []string{sweep.KindBucket}
		_, bucketErr := sweep.Sweep(ctx, cfg, target, sweep.Options{})
		err = errors.Join(err, bucketErr)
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
