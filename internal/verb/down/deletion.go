package down

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/dumplogs"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/terraform"
)

// changeWait outlasts an Up that only looks at the name and is refused.
const changeWait = 10 * time.Second

// A deletion finds, dumps and deletes the cluster of one name, and remembers what it did.
type deletion struct {
	remove.Result

	down    *down
	s       *run.State
	cluster find.Cluster
	// leftUndeleted counts the resources that --sweep=report has left.
	leftUndeleted int
	err           error
}

// run goes on after a failed search if the cluster is known to be the call's, since it may still delete something.
func (d *deletion) run(ctx context.Context) error {
	s := d.s
	if err := d.checkNotChanging(ctx); err != nil {
		return err
	}
	findErr := step.RunAll(ctx, step.Step{Name: "find cluster", Do: d.find})
	if !d.cluster.Allows() {
		d.reportListing(ctx)
		return findErr
	}

	_, hasSpec := d.cluster.Spec()
	dumps := hasSpec && !s.Plan.SkipDump
	dumpErr := step.RunAll(ctx,
		d.dumpStep(dumps),
		// A newer run may have taken the name during the dump.
		step.Step{Name: "check owner", Do: d.checkOwner, After: []string{"dump logs"}, Omit: !dumps},
	)
	options := removalOptions(s, terraform.HasState(s))
	options.Hurried = d.down.isHurried
	var err error
	d.Result, err = remove.Cluster(ctx, d.cluster, options)
	return errors.Join(findErr, dumpErr, err, d.checkLeftovers(ctx))
}

func removalOptions(s *run.State, withTerraform bool) remove.Options {
	return remove.Options{By: "the Down of " + s.Plan.DescribeCaller(), Limit: s.Plan.DeleteTimeout, Run: s, Terraform: withTerraform}
}

// checkNotChanging refuses while another call on this machine is creating or upgrading the cluster. Down would pass,
// and that call would go on creating resources. Any other run's use shows in the lock in the state store.
func (d *deletion) checkNotChanging(ctx context.Context) error {
	s := d.s
	takesStored := s.Stored.HasCluster() && (s.Standing == run.OwnRun || s.Plan.Force)
	if s.Plan.Up || !takesStored && !s.UpFailed {
		return nil
	}
	defer s.Claim.UnlockFile()
	if err := s.Claim.LockFile(ctx, changeWait); errors.Is(err, record.ErrLocked) {
		return refusal(s.Plan.Name, "another call on this machine is changing it", err.Error(), "Stop that call or wait for it to end, and run Down again")
	}
	return nil
}

func refusal(cluster, reason, evidence, advice string) error {
	cause := failure.Cause{Rule: failure.NotOwned, Key: cluster, Detail: reason}
	return cause.Errorf("Down refuses to delete %s, since %s (%s). %s", cluster, reason, evidence, advice)
}

func (d *deletion) find(ctx context.Context) (err error) {
	d.cluster, err = find.ForCall(ctx, d.s)
	if err == nil && !d.s.Plan.Up {
		err = d.cluster.Ask(ctx, d.s, "Delete it anyway")
	}
	if d.cluster.Allows() && d.s.Standing != run.OwnRun || d.cluster.Right == owner.Forced {
		klog.Infof("found the cluster %s: %s", d.s.Plan.Name, d.cluster.Whose())
	}
	return d.warnIfSweeping(err)
}

func (d *deletion) checkOwner(ctx context.Context) error {
	return d.warnIfSweeping(d.cluster.Again(ctx, d.s))
}

// warnIfSweeping is for the error of a listing. The sweep lists again, and fails if it cannot.
func (d *deletion) warnIfSweeping(err error) error {
	if d.s.Sweeps() && d.cluster.Allows() {
		return step.Warn(err)
	}
	return err
}

func (d *deletion) dumpStep(dumps bool) step.Step {
	return step.Step{Name: "dump logs", Do: d.dump, Omit: !dumps, Commands: func() []string { return dumplogs.Commands(d.s) }}
}

// dump stops when ctx or the dump's limit ends. It passes the limit's deadline on, so that the collectors can save their files in time.
func (d *deletion) dump(ctx context.Context) error {
	if err := d.s.Kops.FindAny(ctx); err != nil {
		return step.Warn(err)
	}
	if d.s.Standing == run.OwnRun {
		_ = find.Use(ctx, d.s) // An earlier Down may have begun, and what is left is still worth a dump.
	}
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

// reportListing writes sweep.json for a name under which nothing is swept.
func (d *deletion) reportListing(ctx context.Context) {
	if c := d.cluster; c.Sweeper != nil {
		d.Report = sweep.Report{Kept: c.Kept, Unknown: c.Unknown, Warnings: c.Warnings}
		d.reportSweep(ctx)
	}
}

// checkLeftovers reports the sweep. It fails if --sweep=report has left resources that kops could not be asked to delete.
func (d *deletion) checkLeftovers(ctx context.Context) error {
	if d.cluster.Sweeper == nil {
		return nil
	}
	leftovers := d.reportSweep(ctx)
	if !d.Report.DryRun {
		return nil
	}
	d.leftUndeleted = leftovers
	if leftovers > 0 && (d.cluster.Other != nil || d.s.Record().NameTaken) {
		return fmt.Errorf("kops was not run, since it would also delete the other cluster named %s, so Down leaves %s of this run: run --down with --sweep=%s",
			d.s.Plan.Name, textlist.Count(leftovers, "resource"), plan.SweepDelete)
	}
	return nil
}

// checkTools fails if the sweeper has hidden a failure of kops, or of the Terraform files that it wrote, since their
// deletion is under test too. A person who cleans up with kops-e2e tests nothing.
func (d *deletion) checkTools() error {
	if d.err != nil || d.leftUndeleted > 0 || d.s.Plan.Recorded {
		return nil
	}
	return d.ToolFailures()
}

// checkGone fails if the user has named a cluster that Down leaves running.
func (d *deletion) checkGone() error {
	s, c := d.s, d.cluster
	if c.Other == nil || !s.Plan.Named || s.Plan.Up {
		return nil
	}
	return refusal(s.Plan.Name, c.Reason, c.Whose(), c.HowToForce(s))
}

// endRecord records that the cluster is gone. After a failure, the record stays for the next Down.
func (d *deletion) endRecord(ctx context.Context) {
	s := d.s
	if d.err != nil || d.leftUndeleted > 0 {
		return
	}
	// An Up that holds the name may be writing a record, or keys into the cluster's directory.
	isFree := s.Claim.LockFile(ctx, 100*time.Millisecond) == nil
	defer s.Claim.UnlockFile()
	hasLookedThere := s.Stored.Cluster != "" && (d.cluster.Sweeper != nil || s.Record().StateStore == s.Stored.StateStore)
	isGone := s.Standing == run.OwnRun || isFree && hasLookedThere && d.cluster.Other == nil
	var err error
	if isGone && s.Record().HasCluster() {
		err = s.Records.End(ctx, s.Record())
	}
	if isGone && isFree {
		err = errors.Join(err, s.Records.RemoveDir(s.Plan.Name))
	}
	if err != nil {
		klog.Warningf("updating the run record: %s", step.OneLine(err.Error()))
	}
}
