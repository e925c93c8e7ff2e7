package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// deleteClusters deletes the cluster that the plan names. A call with neither --cluster-name nor a
// run record knows only the job, so it also tries the other names that the job's Up may have chosen.
func (dn *down) deleteClusters(ctx context.Context, s *run.State) error {
	if err := checkProjectIsKnown(s); err != nil {
		return err
	}
	err := dn.deleteCluster(ctx, s)
	sweeper := s.Capabilities().Sweeper
	mustGuessName := s.Standing == run.JobDefault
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

// checkProjectIsKnown fails if a cluster may run in a project that the call cannot name. A job may call Down before it
// has leased a project, and again after it has given that back.
func checkProjectIsKnown(s *run.State) error {
	if !s.Plan.Traits.HasProjects || s.Project() != "" {
		return nil
	}
	rec := s.Record()
	knowsNothing := s.Plan.Key.Job == "" && rec.StateStore == "" && !rec.Deleted
	if rec.HasCluster() || knowsNothing {
		return fmt.Errorf("cannot tell whether %s exists: no record on this machine names its project, so give --gcp-project", s.Plan.Name)
	}
	klog.Warning("Down searches no project, because the call has no --gcp-project, no lease and no record of a cluster")
	return nil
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
	if err != nil {
		return err
	}
	if s.Project() != "" && s.Project() != first.Project() {
		return nil
	}
	if s.Plan.Leases {
		s.UseProject(first.Project())
	}
	defer s.Claim.Release(ctx)
	return dn.deleteCluster(ctx, s)
}
