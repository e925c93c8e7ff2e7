package deployer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const sweepReport = "sweep-before-up.json"

// findEarlier looks for a cluster that has the name. It fails if it cannot tell whose that is.
func (u *up) findEarlier(ctx context.Context) (err error) {
	s, name := u.s, u.p.Name
	if err := u.stamp(ctx); err != nil {
		return err
	}
	if err := u.checkRecordedPlace(); err != nil {
		return err
	}
	u.earlier, err = find.ForCall(ctx, s)
	if err != nil && u.earlier.Other != nil {
		return u.refuseEarlier()
	}
	if err != nil {
		return err
	}
	if failed := u.earlier.Unsearched.Without(sweep.Gap.Denied); len(failed) > 0 {
		klog.Warningf("could not search %s for %s; the first: %s", wording.Count(len(failed), "region"), name, step.OneLine(failed[0].Error()))
	}
	// kops would take those resources over.
	if i := slices.IndexFunc(u.earlier.Kept, func(r sweep.Resource) bool { return r.SharedWith != "" }); i >= 0 {
		shared := u.earlier.Kept[i]
		return u.taken("the cloud cannot tell it from the cluster "+shared.SharedWith, shared.Kind+" "+shared.ID, chooseAnotherName)
	}
	if u.earlier.Right == owner.Absent && len(u.earlier.Kept) > 0 {
		u.report(ctx, sweepReport, sweep.Report{Kept: u.earlier.Kept, Warnings: u.earlier.Warnings})
	}
	return nil
}

// stamp gives the run its account, and times by the cloud's clock, which is the one that others judge it by.
func (u *up) stamp(ctx context.Context) error {
	sweeper := u.s.Capabilities().Sweeper
	var account string
	var asking sync.WaitGroup
	if !u.p.Traits.HasProjects {
		asking.Go(func() { account, _ = sweeper.Account(ctx) }) // Up does not need it.
	}
	now, err := sweeper.Now(ctx)
	asking.Wait()
	if err != nil {
		return err
	}
	u.s.Restamp(u.p.RunInfoAt(now))
	u.s.Update(func(rec *record.Record) { rec.Account = account })
	return nil
}

// checkRecordedPlace refuses a name whose record is of a cluster that Up cannot see. The new record would hide it.
func (u *up) checkRecordedPlace() error {
	earlier, rec := u.s.Stored, u.s.Record()
	isLeaseOver := u.p.Leases || u.s.Records.Reservations(earlier.Key).Lease.Name != earlier.Project
	var place string
	switch {
	case !earlier.HasCluster():
		return nil
	case earlier.Leased && isLeaseOver:
		return nil // Boskos cleans a project that it takes back.
	case earlier.Cloud != rec.Cloud:
		place = "on " + earlier.Cloud
	case earlier.Project != rec.Project:
		place = "in the project " + earlier.Project
	case earlier.CheckAccount(rec.Account) != nil:
		place = "in the account " + earlier.Account
	default:
		return nil
	}
	return u.taken("this machine has a cluster of that name "+place, "its record is in "+u.s.Records.Dir(u.p.Name),
		chooseAnotherName+", or first run: kops-e2e down "+u.p.Name)
}

func (u *up) refuseEarlier() error {
	evidence := u.earlier.Whose() + "; it has " + u.earlier.Other.Example
	return u.taken(u.earlier.Reason, evidence, chooseAnotherName+". "+u.earlier.HowToForce(u.s))
}

// checkMayReplace fails unless Up may delete the earlier cluster. It asks a person at a terminal before a live one goes.
func (u *up) checkMayReplace(ctx context.Context) error {
	if err := u.earlier.Ask(ctx, u.s, "Delete it anyway, and create a new one"); err != nil {
		return err
	}
	if u.earlier.Other != nil {
		return u.refuseEarlier()
	}
	if !u.earlier.Allows() {
		return errors.New("the cluster has changed since you were asked; run Up again")
	}
	name, whose := u.p.Name, u.earlier.Whose()
	if !u.earlier.IsLive() {
		klog.Infof("removing what is left of an earlier cluster %s: %s", name, whose)
		return nil
	}
	if !u.p.Replace && u.earlier.Right != owner.Forced {
		goesOnUnasked := u.p.Key.InJob() || u.earlier.Right != owner.Own
		yes, err := step.Confirm(ctx, fmt.Sprintf("The cluster %s exists: %s.\nDelete it and create a new one?", name, whose), goesOnUnasked)
		if err != nil {
			return err
		}
		if !yes {
			return u.taken("your earlier cluster is still running", whose, chooseAnotherName+", or add --replace to delete that cluster")
		}
	}
	klog.Infof("replacing the cluster %s: %s", name, whose)
	step.SetMetadata(ctx, "replaced-cluster", whose)
	return nil
}

// removeEarlier dumps no logs, since they would be another run's.
func (u *up) removeEarlier(ctx context.Context) error {
	options := remove.Options{By: "the Up of " + u.p.DescribeCaller(), Limit: u.p.DeleteTimeout, Run: u.s, PrefersSweeper: true}
	result, err := remove.Cluster(ctx, u.earlier, options)
	u.report(ctx, sweepReport, result.Report)
	if err != nil {
		return fmt.Errorf("%w\nThe earlier cluster is not gone. %s lists it, and --down --cluster-name=%s tries again", err, sweepReport, u.p.Name)
	}
	if result.Newcomer != "" {
		return u.taken("another run has just made it", result.Newcomer, "Choose another --cluster-name")
	}
	return nil
}

// removeFirstTry passes only if a fresh listing shows nothing of the cluster but the run's own buckets and lock. Those
// show other runs that the name is in use, and S3 can take an hour to free a bucket's name for another region.
func (u *up) removeFirstTry(ctx context.Context) error {
	var cluster find.Cluster
	err := step.Run(ctx, step.Step{Name: "check owner", Do: func(ctx context.Context) (err error) {
		cluster, err = find.ForCall(ctx, u.s)
		switch {
		case cluster.Other != nil:
			return u.takenLate(cluster.Whose())
		case cluster.Allows():
			return step.Warn(err) // The sweep lists again, and fails if it cannot.
		}
		return err
	}})
	if err != nil {
		return err
	}
	result, err := remove.Cluster(ctx, cluster, remove.Options{Limit: u.p.DeleteTimeout, Run: u.s, Terraform: u.p.UsesTerraform, KeepsName: true})
	u.report(ctx, "sweep-first-try.json", result.Report)
	if result.Newcomer != "" {
		return errors.Join(u.takenLate(result.Newcomer), err)
	}
	return err
}

func (u *up) report(ctx context.Context, file string, report sweep.Report) {
	remove.LogReport(report)
	remove.WriteReport(ctx, u.s, file, report)
}
