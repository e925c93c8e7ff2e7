// Package down dumps the cluster's logs, deletes the cluster, and releases what the run reserved.
//
// This file decides which names to look under, and deletion.go deletes the cluster of one name.
package down

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/lease/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/remove"
)

// A DumpLimit returns a context that ends when the dump must stop so that the deletion can start.
type DumpLimit func() (context.Context, context.CancelFunc)

// NoDumpLimit leaves the dump only --dump-timeout.
func NoDumpLimit() (context.Context, context.CancelFunc) {
	return context.WithCancel(context.Background())
}

// Verb returns Down.
func Verb(limit DumpLimit) verb.Verb {
	return verb.Verb{
		Name: "Down", Phase: verb.Cleanup,
		Wanted: func(p *plan.Plan) bool { return p.Down },
		Run: func(ctx context.Context, s *run.State) error {
			err := verb.OnCluster(ctx, s, (&down{dumpLimit: limit}).run)
			if errors.Is(err, boskos.ErrLost) && (s.Plan.Recorded || s.Plan.Force) && s.Record().HasCluster() {
				klog.Infof("removing the record of %s, since only Boskos' janitor may now delete the cluster", s.Plan.Name)
				return errors.Join(err, s.Records.End(ctx, s.Record()))
			}
			return err
		},
		Steps: func(s *run.State) []step.Step {
			dump := (&deletion{s: s}).dumpStep(!s.Plan.SkipDump)
			return append([]step.Step{dump}, remove.Steps(removalOptions(s, s.Plan.UsesTerraform))...)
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

// isHurried reports whether a signal or the deadline has come, since only those give the dump's limit a deadline.
func (dn *down) isHurried() bool {
	limit, release := dn.dumpLimit()
	defer release()
	_, hasDeadline := limit.Deadline()
	return hasDeadline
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
		err = dn.deleteClusters(ctx, s)
	}
	return errors.Join(err, step.RunAll(ctx, step.Step{Name: "give back project", Do: s.Lease.ReleaseAll, Omit: !s.Lease.ShouldRelease(s.Failed)}))
}

// deleteClusters deletes the cluster that the plan names. A call with neither --cluster-name nor a
// run record knows only the job, so it also tries the other names that the job's Up may have chosen.
func (dn *down) deleteClusters(ctx context.Context, s *run.State) error {
	if s.Plan.Traits.HasProjects && s.Project() == "" {
		// A job may call Down before it has leased a project, and again after it has given that back.
		rec := s.Record()
		if rec.HasCluster() || s.Plan.Key.Job == "" && rec.StateStore == "" && !rec.Deleted {
			return fmt.Errorf("cannot tell whether %s exists: no record on this machine names its project, so give --gcp-project", s.Plan.Name)
		}
		klog.Warning("Down searches no project, because the call has no --gcp-project, no lease and no record of a cluster")
	}
	err := dn.deleteCluster(ctx, s)
	sweeper, mustGuessName := s.Capabilities().Sweeper, s.Standing == run.JobDefault
	// The account's clusters give those other names, and suggestions for a name that was mistyped.
	var inAccount map[string]owner.RunInfo
	if sweeper != nil && ctx.Err() == nil && (mustGuessName || dn.foundNothing()) {
		var prefix string
		if mustGuessName {
			prefix = s.Plan.DefaultNameIn("")
		}
		var namesErr error
		inAccount, namesErr = sweeper.Names(ctx, prefix, []string{s.Resolved.Stores.State.URL})
		err = cmp.Or(err, namesErr)
	}
	for _, name := range otherNames(s, inAccount) {
		err = errors.Join(err, dn.deleteUnderName(ctx, s, name))
	}
	dn.logSummary(ctx, s, slices.Collect(maps.Keys(inAccount)))
	return err
}

// otherNames returns what a call without a name means besides the plan's cluster: the other clusters of its build, and
// without a record the job's default name in each domain that Up could have used or that a cluster in the account has.
func otherNames(s *run.State, inAccount map[string]owner.RunInfo) (names []string) {
	p := s.Plan
	if p.Named || p.Up {
		return nil
	}
	for _, rec := range s.Records.All() {
		if rec.Key == p.Key && p.Key.Build != "" && rec.Cloud == p.CloudName && rec.Project == s.Project() {
			names = append(names, rec.Cluster)
		}
	}
	if s.Standing == run.JobDefault && s.Capabilities().Sweeper != nil {
		names = append(names, p.UsualNames()...)
		for name, madeBy := range inAccount {
			if p.Caller().IsSameBuild(madeBy) || isDefaultName(p, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == p.Name || !plan.IsValidName(name) })
}

// isDefaultName reports whether name is the job's default in any domain.
func isDefaultName(p *plan.Plan, name string) bool {
	for i, c := range name {
		if c == '.' && p.DefaultNameIn(name[i+1:]) == name {
			return true
		}
	}
	return false
}

// deleteUnderName plans the call again with another name, in the project whose lease Down has checked.
func (dn *down) deleteUnderName(ctx context.Context, first *run.State, name string) error {
	in := first.Plan.Invocation
	in.ClusterName, in.GuessedName, in.CloudProvider = name, true, first.Plan.CloudName
	s, err := run.Open(in, run.Select(in))
	if err != nil || s.Project() != "" && s.Project() != first.Project() {
		return err
	}
	if s.Plan.Leases {
		s.UseProject(first.Project())
	}
	defer s.Claim.Release(ctx)
	return dn.deleteCluster(ctx, s)
}

func (dn *down) deleteCluster(ctx context.Context, s *run.State) error {
	d := &deletion{down: dn, s: s}
	dn.deletions = append(dn.deletions, d)
	d.err = d.run(ctx)
	d.endRecord(ctx)
	return errors.Join(d.err, d.checkGone(), d.checkTools())
}
