package deployer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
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
	// finishDump is nil unless a part of the dump goes on beside the deletion.
	finishDump func(context.Context) error
	err        error
}

func removalOptions(s *run.State, withTerraform bool) remove.Options {
	return remove.Options{By: "the Down of " + s.Plan.DescribeCaller(), Limit: s.Plan.DeleteTimeout, Run: s, Terraform: withTerraform}
}

// checkNotChanging refuses while another call on this machine is creating or upgrading the cluster. Down would pass,
// and that call would go on creating resources. Any other run's use shows in the lock in the state store.
func (d *deletion) checkNotChanging(ctx context.Context) error {
	s := d.s
	takesStored := s.Stored.HasCluster() && (s.Standing == run.OwnRun || s.Plan.Force)
	mayBeChanging := takesStored || s.UpUnfinished
	if s.Plan.Up || !mayBeChanging {
		return nil
	}
	// The lock is only probed, so no other failure to take it may stop a deletion.
	err := s.Claim.LockFile(ctx, changeWait)
	s.Claim.UnlockFile()
	if errors.Is(err, record.ErrLocked) {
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
	isAnotherRuns := d.cluster.Allows() && d.s.Standing != run.OwnRun
	if isAnotherRuns || d.cluster.Right == owner.Forced {
		klog.Infof("found the cluster %s: %s", d.s.Plan.Name, d.cluster.Whose())
	}
	return d.warnIfSweeping(err)
}

func (d *deletion) checkOwner(ctx context.Context) error {
	return d.warnIfSweeping(d.cluster.CheckForNewcomer(ctx, d.s))
}

// warnIfSweeping is for the error of a listing. The sweep lists again, and fails if it cannot.
func (d *deletion) warnIfSweeping(err error) error {
	if d.s.Sweeps() && d.cluster.Allows() {
		return step.Warn(err)
	}
	return err
}

// reportListing writes sweep.json for a name under which nothing is swept.
func (d *deletion) reportListing(ctx context.Context) {
	if c := d.cluster; c.Sweeper != nil {
		d.Report = sweep.Report{Kept: c.Kept, Unknown: c.Unknown, Warnings: c.Warnings}
		d.reportSweep(ctx)
	}
}

// checkLeftovers reports the sweep. It fails if --sweep=report has left resources that kops could not be asked to
// delete, or that a tool has failed to.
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
			d.s.Plan.Name, wording.Count(leftovers, "resource"), plan.SweepDelete)
	}
	if leftovers > 0 && d.KopsPassed && d.ToolFailures() != nil {
		return fmt.Errorf("kops or Terraform has not deleted %s, and Down leaves %s: run --down with --sweep=%s",
			d.s.Plan.Name, wording.Count(leftovers, "resource"), plan.SweepDelete)
	}
	return nil
}

// checkTools fails if the sweeper has hidden a failure of kops, or of the Terraform files that it wrote, since their
// deletion is under test too. A person who cleans up with kops-e2e tests nothing.
func (d *deletion) checkTools() error {
	isGone := d.err == nil && d.leftUndeleted == 0
	if !isGone || d.s.Plan.Recorded {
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
	const lockWait = 100 * time.Millisecond
	holdsName := s.Claim.LockFile(ctx, lockWait) == nil
	defer s.Claim.UnlockFile()
	isGone := s.Standing == run.OwnRun || (holdsName && d.storedClusterIsGone())
	var err error
	if isGone && s.Record().HasCluster() {
		err = s.Records.End(ctx, s.Record())
	}
	if isGone && holdsName {
		err = errors.Join(err, s.Records.RemoveDir(s.Plan.Name))
	}
	if err != nil {
		klog.Warningf("updating the run record: %s", step.OneLine(err.Error()))
	}
}

// storedClusterIsGone reports whether a deletion that has passed covered the cluster in this machine's record. The
// sweeper also searches that record's places, but kops reads only this call's store.
func (d *deletion) storedClusterIsGone() bool {
	s := d.s
	hasLookedThere := d.cluster.Sweeper != nil || s.Record().StateStore == s.Stored.StateStore
	return s.Stored.Cluster != "" && hasLookedThere && d.cluster.Other == nil
}

// forgetIfLeaseIsLost ends the record of a cluster that only Boskos' janitor may now delete, if a person has asked for
// its deletion. err is Down's.
func forgetIfLeaseIsLost(ctx context.Context, s *run.State, err error) error {
	byPerson := s.Plan.Recorded || s.Plan.Force
	if !errors.Is(err, boskos.ErrLost) || !byPerson || !s.Record().HasCluster() {
		return nil
	}
	klog.Infof("removing the record of %s, since only Boskos' janitor may now delete the cluster", s.Plan.Name)
	return s.Records.End(ctx, s.Record())
}
