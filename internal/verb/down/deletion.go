package down

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/dumplogs"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A deletion finds, dumps and deletes the cluster of one name, and remembers what it did.
type deletion struct {
	down   *down
	s      *run.State
	status find.Status

	// kopsRan is set once `kops delete cluster` has run, and kopsPassed if it succeeded.
	kopsRan, kopsPassed bool
	// These count the deleted resources.
	byTerraform, byKops, bySweeper int
	// leftUndeleted counts the resources that --sweep=report has left.
	leftUndeleted int
	err           error
}

// run goes on after a failed step, since the later ones may still delete something.
func (d *deletion) run(ctx context.Context) error {
	if err := run.CheckAccount(ctx, d.s); err != nil {
		return err
	}
	findErr := step.RunAll(ctx, step.Step{Name: "find cluster", Do: d.find})
	_ = step.RunAll(ctx, d.dumpStep()) // A failed dump is only a warning.

	ctx, cancel := poll.Within(ctx, d.s.Plan.DeleteTimeout)
	defer cancel()
	if err := errors.Join(findErr, step.RunAll(ctx, d.deleteSteps(terraform.HasState(d.s))...)); err != nil {
		return err
	}
	// Without a sweeper, a retry needs the state store. Down therefore deletes the store only after the cluster.
	stores := d.s.Record().OwnStores
	if d.s.Capabilities().Sweeper != nil || len(stores) == 0 || d.status.NotOursReason != "" {
		return nil
	}
	return step.Do(ctx, "delete stores", func(ctx context.Context) error { return remove.Stores(ctx, d.s, stores) })
}

func (d *deletion) dumpStep() step.Step {
	return step.Step{
		Name: "dump logs", Do: d.dump, Omit: !d.status.KopsMayDelete || d.s.Plan.SkipDump,
		Commands: func() []string { return dumplogs.Commands(d.s) },
	}
}

// deleteSteps run Terraform, then kops, then the sweeper. Each deletes what the one before has left.
func (d *deletion) deleteSteps(hasTerraformState bool) []step.Step {
	s, skipKops := d.s, !d.status.KopsMayDelete
	// Skip the sweep if Down guessed the name, and found no record and no resource.
	wrongGuess := s.Plan.GuessedName && s.ClusterRecord.Cluster == "" && !d.status.Exists
	return []step.Step{
		// A newer run may have taken the name during the dump.
		{Name: "check owner", Do: d.find, Omit: skipKops},
		{
			Name: "destroy Terraform's resources", Do: d.deleteWithTerraform, After: []string{"check owner"}, Omit: skipKops || !hasTerraformState,
			Commands: func() []string { return terraform.DestroyCommands(s) },
		},
		{
			Name: "delete cluster", Do: d.deleteWithKops, After: []string{"destroy Terraform's resources"}, Omit: skipKops,
			Commands: func() []string { return verb.CommandLines("kops", remove.KopsArgs(s)) },
		},
		{Name: "sweep", Do: d.sweep, After: []string{"delete cluster"}, Omit: d.status.Target.Cluster == "" || wrongGuess},
	}
}

// find updates d.status.
func (d *deletion) find(ctx context.Context) (err error) {
	existed := d.status.Exists
	d.status, err = find.Cluster(ctx, d.s, d.status.Target)
	d.status.Exists = d.status.Exists || existed
	if d.s.Sweeps() && d.status.Target.Cluster != "" {
		return step.Warn(err) // The sweep lists again, and fails if it cannot.
	}
	return err
}

// dump stops when ctx or the dump's limit ends. It passes the limit's deadline on, so that the collectors can save their files in time.
func (d *deletion) dump(ctx context.Context) error {
	limit, release := d.down.dumpLimit()
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })()
	if deadline, ok := limit.Deadline(); ok {
		var stop context.CancelFunc
		ctx, stop = poll.Within(ctx, max(0, time.Until(deadline)))
		defer stop()
	}
	return step.Warn(dumplogs.Collect(ctx, d.s))
}

// deleteWithTerraform only warns of a failure, since kops and the sweeper follow.
func (d *deletion) deleteWithTerraform(ctx context.Context) (err error) {
	if !d.status.KopsMayDelete { // "check owner" did not confirm that the spec is this run's.
		return nil
	}
	ctx, cancel := withinHalf(ctx)
	defer cancel()
	d.byTerraform, err = terraform.Destroy(ctx, d.s)
	return step.Warn(err)
}

// deleteWithKops only warns of a failure if the sweeper follows.
func (d *deletion) deleteWithKops(ctx context.Context) (err error) {
	if !d.status.KopsMayDelete { // "check owner" did not confirm that the spec is this run's.
		return nil
	}
	sweeps := d.s.Sweeps() && d.status.Target.Cluster != ""
	if sweeps {
		var cancel context.CancelFunc
		ctx, cancel = withinHalf(ctx)
		defer cancel()
	}
	d.byKops, err = remove.WithKops(ctx, d.s, d.s.Kops.Client(), d.status.Target)
	_, exited := errors.AsType[*proc.Error](err)
	d.kopsRan, d.kopsPassed = err == nil || exited, err == nil
	if errors.Is(err, kops.ErrNoCluster) {
		return nil
	}
	if sweeps {
		return step.Warn(err)
	}
	return err
}

// withinHalf leaves half of the time of ctx for the steps that follow.
func withinHalf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return poll.Within(ctx, time.Until(deadline)/2)
}

// sweep deletes the run's buckets, and whatever kops has left.
func (d *deletion) sweep(ctx context.Context) error {
	s, target := d.s, d.status.Target
	if !s.Sweeps() && d.kopsRan && !d.kopsPassed && ctx.Err() != nil {
		return nil //nolint:nilerr // kops has used up the time, and Down reports kops' error.
	}
	sweeper := s.Capabilities().Sweeper
	// A denied listing does not matter if kops has just deleted everything of that kind.
	target.Tolerate = func(gap sweep.Gap) bool {
		return d.status.Target.Tolerate(gap) || d.kopsPassed && gap.Denied() && sweeper.DeletedByKops(s.Plan.Name, gap)
	}
	report, deleted, err := remove.WithSweeper(ctx, s, target)
	d.bySweeper, d.status.Exists = deleted, d.status.Exists || len(report.Deleted)+len(report.Remaining) > 0
	leftovers := d.reportSweep(ctx, report)
	if !report.DryRun {
		return err
	}
	d.leftUndeleted = leftovers
	if leftovers > 0 && (d.status.NotOursReason != "" || s.Record().NameTaken) {
		return errors.Join(err, fmt.Errorf("kops was not run, since it would also delete the other cluster named %s, so Down leaves %s of this run: run --down with --sweep=%s",
			s.Plan.Name, textlist.Count(leftovers, "resource"), plan.SweepDelete))
	}
	return err
}

// updateRecord removes the record of a cluster that is gone. After a failure, it keeps the record for the next Down.
func (d *deletion) updateRecord(ctx context.Context) {
	s, rec := d.s, d.s.Record()
	var err error
	switch {
	case d.err == nil && d.status.NotOursReason != "" && s.OwnRun() == "":
		forgetRun(ctx, s) // The record is that of the other cluster.
	case d.err == nil:
		err = s.Records.Remove(ctx, rec)
		forgetRun(ctx, s)
	case d.status.Exists && s.ClusterRecord.Cluster == "" && !s.Plan.Up:
		// There was no record, and this Down may have deleted the last resources that showed the region.
		if regions := d.status.Target.Regions; len(regions) == 1 {
			rec.Region = regions[0]
		}
		err = s.Records.Update(ctx, rec)
	}
	if err != nil {
		klog.Warningf("updating the run record: %s", step.OneLine(err.Error()))
	}
}
