package deployer

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
)

// Down dumps the cluster's logs, deletes the cluster, and releases what the run reserved.
func Down(limit DumpLimit) Verb {
	return Verb{
		Name: step.DownVerb, Phase: Cleanup,
		Wanted: func(p *plan.Plan) bool { return p.Down },
		Run: func(ctx context.Context, s *run.State) error {
			dn := &down{dumpLimit: limit}
			err := s.OnCluster(ctx, dn.run)
			return errors.Join(err, forgetIfLeaseIsLost(ctx, s, err))
		},
		Steps: func(s *run.State) []step.Step {
			d := &deletion{s: s}
			removal := remove.Steps(removalOptions(s, s.Plan.UsesTerraform))
			return append(d.stepsBeforeRemoval(!s.Plan.SkipDump), removal...)
		},
	}
}

// A down is one call of Down. It makes a deletion for each name that the job's cluster may have.
type down struct {
	dumpLimit DumpLimit
	deletions []*deletion
	// swept merges the reports of all sweeps, and leftovers counts what they found besides the run's own buckets.
	swept     sweep.Report
	leftovers int
}

func (dn *down) run(ctx context.Context, s *run.State) error {
	if s.Standing != run.OwnRun {
		s.Claim.Release(ctx) // This call's own use must not count against it.
	}
	var err error
	if s.Plan.Up && s.Standing == run.CreatedNothing {
		klog.Infof("this run's Up created nothing, so Down leaves any cluster named %s alone, and deleted 0 resources", s.Plan.Name)
		step.SetMetadata(ctx, deletedKey, "0")
	} else {
		err = dn.deleteClusters(ctx, s) // It calls deleteCluster for each name.
	}
	giveBack := step.Step{Name: "give back project", Do: s.Lease.ReleaseAll, Omit: !s.Lease.ShouldRelease(s.Failed)}
	return errors.Join(err, step.RunAll(ctx, giveBack))
}

// deleteCluster fails if kops failed to delete the cluster, or if anything is left that --sweep allows it to delete.
func (dn *down) deleteCluster(ctx context.Context, s *run.State) error {
	d := &deletion{down: dn, s: s}
	dn.deletions = append(dn.deletions, d)
	d.err = d.run(ctx)
	d.endRecord(ctx)
	return errors.Join(d.err, d.checkGone(), d.checkTools())
}

// run finds the cluster, dumps it and removes it. Once the cluster is known to be the call's, a step that fails does not
// stop the later ones, since they may still delete something.
func (d *deletion) run(ctx context.Context) error {
	if err := d.checkNotChanging(ctx); err != nil {
		return err
	}

	findErr := step.RunAll(ctx, step.Step{Name: "find cluster", Do: d.find})
	d.noteUpgrade(ctx)
	finishUsage := d.noteUsage(ctx)
	defer finishUsage()
	dumps := mayDump(d.s, d.cluster) && !d.s.Plan.SkipDump
	dumpErr := step.RunAll(ctx, d.stepsBeforeRemoval(dumps)...)
	if d.finishDump != nil {
		defer func() { _ = step.RunAll(ctx, step.Step{Name: "finish dump", Do: d.finishDump}) }() // It only warns.
	}
	if !d.cluster.Allows() {
		d.reportListing(ctx)
		return findErr
	}

	// Terraform, kops and the sweeper each delete what the one before has left.
	options := removalOptions(d.s, terraform.HasState(d.s))
	options.Hurried = d.down.isHurried
	result, removeErr := remove.Cluster(ctx, d.cluster, options)
	d.Result = result

	return errors.Join(findErr, dumpErr, removeErr, d.checkLeftovers(ctx))
}

func (d *deletion) stepsBeforeRemoval(dumps bool) []step.Step {
	// A newer run may take the name during the dump, and a listing that failed may work the next time.
	listingMayRecover := !d.cluster.Unknown.AllDenied()
	looksAgain := d.cluster.Allows() && (dumps || listingMayRecover)
	return []step.Step{
		{Name: "dump logs", Do: d.dump, Commands: func() []string { return dumpCommands(d.s) }, Omit: !dumps},
		{Name: "check owner", Do: d.checkOwner, After: []string{"dump logs"}, Omit: !looksAgain},
	}
}
