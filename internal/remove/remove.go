// Package remove deletes a cluster: for Down, for Up, and for the janitor.
package remove

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
)

// Options say how a cluster is deleted.
type Options struct {
	// By describes the caller to a call that is using the cluster.
	By    string
	Limit time.Duration
	// Run gives kops and the flags. If it is nil, the sweeper alone deletes.
	Run *run.State
	// Terraform is set if Run has Terraform's state of this cluster.
	Terraform bool
	// PrefersSweeper runs kops only where the sweeper cannot do the work.
	PrefersSweeper bool
	// KeepsName leaves the run's buckets and its lock, for a second try.
	KeepsName bool
	// Hurried, if set, reports whether a signal or the deadline has come.
	Hurried func() bool
}

func (o Options) isHurried() bool { return o.Hurried != nil && o.Hurried() }

// A Result is what a deletion did.
type Result struct {
	// These count the deleted resources.
	ByTerraform, ByKops, BySweeper int
	// KopsRan is set once `kops delete cluster` has run, and KopsPassed if it succeeded.
	KopsRan, KopsPassed bool
	// Report is the sweeper's. With --sweep=report, Deleted holds what it would have deleted.
	Report sweep.Report
	// Newcomer names a resource of a cluster that the verdict does not cover, or is "".
	Newcomer string

	terraformFailure, kopsFailure error
}

// Cluster deletes what the verdict on c covers: with Terraform, then kops, then the sweeper. Each deletes what the
// one before has left. With a sweeper, it passes only if a fresh listing shows nothing left.
func Cluster(ctx context.Context, c find.Cluster, options Options) (Result, error) {
	if !c.Allows() {
		return Result{}, fmt.Errorf("this call may not delete %s", c.Target.Cluster)
	}
	ctx, cancel := poll.Within(ctx, options.Limit)
	defer cancel()
	r := &removal{Options: options, cluster: c}
	if err := r.announce(ctx); err != nil {
		return Result{}, err
	}
	r.learnSnapshotPolicies(ctx)
	err := step.RunAll(ctx, r.steps(r.needsKops(), c.Sweeper != nil)...)
	if err != nil && !r.hasBegun() {
		r.withdraw(ctx)
	}
	return r.Result, err
}

// Steps are those of Cluster, for --dry-run.
func Steps(options Options) []step.Step { return (&removal{Options: options}).steps(true, true) }

type removal struct {
	Options
	Result
	cluster find.Cluster
}

func (r *removal) steps(withKops, withSweeper bool) []step.Step {
	return []step.Step{
		{
			Name: "destroy Terraform's resources", Do: r.deleteWithTerraform, Omit: !withKops || !r.Terraform,
			Commands: func() []string { return terraform.DestroyCommands(r.Run) },
		},
		{
			Name: "delete cluster", Do: r.deleteWithKops, After: []string{"destroy Terraform's resources"}, Omit: !withKops,
			Commands: func() []string { return shell.Commands("kops", kopsArgs(r.Run)) },
		},
		{Name: "sweep", Do: r.sweep, After: []string{"delete cluster"}, Omit: !withSweeper},
	}
}

// hasBegun reports whether anything has been deleted, or is going.
func (r *removal) hasBegun() bool {
	isGoing := func(resource sweep.Resource) bool { return resource.Going }
	return r.ByTerraform+r.ByKops+r.BySweeper > 0 || slices.ContainsFunc(r.Report.Remaining, isGoing)
}

// sweeps reports whether the sweeper deletes what it finds.
func (r *removal) sweeps() bool { return r.Run == nil || r.Run.Sweeps() }

// sweeperCanFinish is false for a spec in a store or a project that only kops can reach.
func (r *removal) sweeperCanFinish() bool {
	spec := r.cluster.Spec()
	return r.sweeps() && spec.Problem == "" && strings.HasPrefix(spec.Store, r.cluster.Sweeper.StoreScheme())
}

func (r *removal) needsKops() bool {
	if r.Run == nil || !r.cluster.KopsMayDelete() {
		return false
	}
	// After a run has lost the name, its spec would lead kops to the winner's resources.
	if r.Run.Record().NameTaken && r.cluster.Right != owner.Forced {
		return false
	}
	return !r.PrefersSweeper || !r.sweeperCanFinish()
}

// deleteWithTerraform only warns of a failure, since kops and the sweeper follow.
func (r *removal) deleteWithTerraform(ctx context.Context) (err error) {
	ctx, cancel := withinHalf(ctx)
	defer cancel()
	r.ByTerraform, err = terraform.Destroy(ctx, r.Run)
	if _, hasRun := errors.AsType[*proc.Error](err); hasRun {
		r.terraformFailure = toolFailure("Terraform", lastWords(err, ""))
	}
	return step.Warn(err)
}

// withinHalf leaves half of the time of ctx for the steps that follow.
func withinHalf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return poll.Within(ctx, time.Until(deadline)/2)
}

func (r *removal) sweep(ctx context.Context) error {
	if !r.sweeps() && r.KopsRan && !r.KopsPassed && ctx.Err() != nil {
		return nil //nolint:nilerr // kops has used up the time, and its error is the one to report.
	}
	target, err := r.sweepTarget(ctx)
	if err != nil {
		return err
	}
	r.Report, err = sweep.Sweep(ctx, r.cluster.Sweeper, target, sweep.Options{DryRun: !r.sweeps()})
	r.Report.Deleted = slices.DeleteFunc(r.Report.Deleted, r.isNoLeftover)
	for _, resource := range r.Report.Kept {
		if !resource.Unrelated && target.Foreign(resource) {
			r.Newcomer = resource.String()
		}
	}
	r.checkKopsDeleted()
	if r.sweeps() {
		r.BySweeper = len(r.Report.Deleted)
		return err
	}
	if err != nil || sweep.HasSpec(r.Report.Deleted) {
		return err
	}
	return r.deleteLockAndBuckets(ctx, target)
}

// isNoLeftover selects what the sweeper finds although kops has done its work: the lock, which is not kops', and
// machines on a cloud that does not show that they are going.
func (r *removal) isNoLeftover(resource sweep.Resource) bool {
	machinesWereGoing := r.KopsPassed && r.ByKops > 0 && r.Run.Plan.Traits.HidesDeletion
	return resource.Lock != nil || (machinesWereGoing && resource.Role == sweep.RoleInstance)
}

// deleteLockAndBuckets is for --sweep=report. That leaves the cluster to kops, but not what the run itself has made.
func (r *removal) deleteLockAndBuckets(ctx context.Context, target sweep.Target) error {
	lockErr := r.changeLocks(ctx, func(lock *owner.Lock) error {
		*lock = owner.Lock{} // A lock that names no run is deleted.
		return nil
	})
	if errors.Is(lockErr, find.ErrLockTaken) {
		lockErr = nil
	}
	target.Roles = []sweep.Role{sweep.RoleBucket}
	buckets, err := sweep.Sweep(ctx, r.cluster.Sweeper, target, sweep.Options{})
	r.BySweeper = len(buckets.Deleted)
	return errors.Join(lockErr, err)
}

func (r *removal) sweepTarget(ctx context.Context) (sweep.Target, error) {
	c, target := r.cluster, r.cluster.Target
	target.Tolerate = func(gap sweep.Gap) bool {
		deletedByKops := r.KopsPassed && gap.Denied() && c.Sweeper.DeletedByKops(target.Cluster, gap)
		return deletedByKops || c.Target.Tolerate != nil && c.Target.Tolerate(gap)
	}
	if r.Run != nil && (r.KeepsName || r.Run.Standing == run.CreatedNothing) {
		target.HeldBy = r.Run.Resolved.RunInfo.Run
	}
	if !r.KeepsName {
		return target, nil
	}
	kinds, err := c.Sweeper.Kinds(ctx)
	for _, kind := range kinds {
		if kind.Role != sweep.RoleBucket {
			target.Kinds = append(target.Kinds, kind.Name)
		}
	}
	return target, err
}
