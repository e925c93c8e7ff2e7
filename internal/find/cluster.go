package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// ForCall judges the cluster that the call means. Except for Up, it notes in the record where that cluster is.
func ForCall(ctx context.Context, s *run.State) (Cluster, error) {
	return forCaller(ctx, s, s.Caller(), !s.Claim.HasLock())
}

func forCaller(ctx context.Context, s *run.State, caller owner.Caller, waits bool) (Cluster, error) {
	query := Query{Caller: caller, Record: s.Record(), Sweeper: s.Capabilities().Sweeper, Waits: waits}
	if caller.Creates {
		query.Record = s.Stored
	}
	query.List = func(ctx context.Context) (sweep.Found, error) { return listForCall(ctx, s, caller) }
	query.Unleased = func(project string) bool {
		wasLeased := s.Stored.Leased && s.Stored.Project == project
		couldBeLeased := s.Plan.Leases && (s.Plan.Up || s.Plan.Key.Build != "")
		return project != "" && project != s.Project() && (wasLeased || couldBeLeased)
	}
	c, err := query.Judge(ctx)
	if !caller.Creates && c.Target.Cluster != "" {
		c.noteIn(s)
	}
	return c, err
}

func (c Cluster) noteIn(s *run.State) {
	s.Update(func(rec *record.Record) {
		if c.Sweeper != nil {
			rec.NoDNS = c.DNS == sweep.DNSNone
		}
		// A later Down may not find the spec.
		rec.TagsRemoved = rec.TagsRemoved || c.caller.LostTags
		// The run's own record must not come to name the place of another's cluster.
		spec := c.Spec()
		isNamed := spec.HasSpec && s.Standing == run.NamedByUser
		if c.KopsMayDelete() || isNamed {
			rec.Region, rec.StateStore = cmp.Or(spec.Region, rec.Region), spec.Store
		}
	})
}

// CheckForNewcomer looks whether another cluster has taken the name since c was found. The verdict covers no more than before.
func (c *Cluster) CheckForNewcomer(ctx context.Context, s *run.State) error {
	var listErr error
	if c.Sweeper != nil {
		c.Found, listErr = List(ctx, c.Sweeper, c.Target, sweep.OwnerRoles()...)
	} else {
		c.Listing = sweep.Listing{}
	}
	err := errors.Join(listErr, addSpecFromKops(ctx, s, &c.Found))
	newcomers := c.Summary()
	newcomers.Evidence = slices.DeleteFunc(newcomers.Evidence, func(e owner.Evidence) bool {
		isNewcomer := e.ShowsCluster() && c.Excludes(e)
		return !isNewcomer
	})
	// A bound caller without a run owns nothing, so the verdict names any maker that is left as Other.
	verdict := owner.Decide(owner.Caller{Bound: true}, newcomers, c.Now)
	if verdict.Other != nil {
		c.Other, c.Reason = verdict.Other, "it has just taken the name"
	}
	return err
}

// Ask lets a person at a terminal insist on a cluster that the call must leave alone. action is what the call would do.
func (c *Cluster) Ask(ctx context.Context, s *run.State, action string) error {
	if c.Other == nil || c.unleased != "" {
		return nil
	}
	question := fmt.Sprintf("The cluster %s exists: %s, and %s.\n%s?", s.Plan.Name, c.Whose(), c.Reason, action)
	yes, err := step.Confirm(ctx, question, false)
	if yes {
		// A call that looked only where its own run was has not seen all of the other cluster.
		c.caller.Force = true
		*c, err = forCaller(ctx, s, c.caller, false)
	}
	return err
}

// HowToForce tells a person how to delete a cluster that the call has left alone.
func (c Cluster) HowToForce(s *run.State) string {
	name := s.Plan.Name
	spec := c.Spec()
	if c.unleased != "" {
		return "If Boskos has cleaned that project, run: " + shell.Join([]string{"kops", "delete", "cluster", "--unregister", "--yes", "--name=" + name, "--state=" + spec.Store})
	}
	words := []string{"kubetest2", "kops", "--down", "--force", "--cluster-name=" + name, "--cloud-provider=" + s.Plan.CloudName}
	if project := s.Project(); project != "" {
		words = append(words, "--gcp-project="+project)
	}
	if spec.HasSpec && owner.Store(spec.Tags) == "" {
		words = append(words, "--env=KOPS_STATE_STORE="+spec.Store)
	}
	return "To delete that cluster anyway, run: " + shell.Join(words)
}

// listForCall searches the account, unless the record of the call's own run says where the cluster is.
func listForCall(ctx context.Context, s *run.State, caller owner.Caller) (found sweep.Found, err error) {
	sweeper := s.Capabilities().Sweeper
	wantsOnlyOwn := caller.Bound && caller.Run != "" && !caller.Force
	switch {
	case sweeper == nil:
		found.Target.Cluster = s.Plan.Name
	case wantsOnlyOwn && s.Record().Region != "":
		found, err = List(ctx, sweeper, Target(s), sweep.OwnerRoles()...)
	default:
		found, err = searchAccount(ctx, s)
	}
	// A deletion can go on with a listing that names its gaps.
	mayGoOn := !caller.Creates && len(found.Unknown) > 0
	if err != nil && !mayGoOn {
		return found, err
	}
	return found, errors.Join(err, addSpecFromKops(ctx, s, &found))
}

// addSpecFromKops has kops read the state store where the sweeper cannot.
func addSpecFromKops(ctx context.Context, s *run.State, found *sweep.Found) error {
	store := s.Record().StateStore
	sweeper := s.Capabilities().Sweeper
	isHidden := slices.ContainsFunc(found.Unknown, func(gap sweep.Gap) bool { return gap.Role == sweep.RoleState })
	sweeperHasRead := sweeper != nil && strings.HasPrefix(store, sweeper.StoreScheme()) && !isHidden
	if store == "" || sweeperHasRead || sweep.HasSpec(found.Evidence()) {
		return nil
	}

	var spec kops.Cluster
	err := s.Kops.FindAny(ctx)
	if err == nil {
		spec, err = s.Kops.Client().ReadCluster(ctx)
	}
	if s.Kops.IsAbsent(ctx, store, err) {
		return nil
	}
	if err != nil {
		found.Unknown = append(found.Unknown, sweep.Gap{Kind: sweep.KindState, ID: store, Problem: err.Error(), Err: err})
		return fmt.Errorf("looking for the cluster in %s: %w", store, err)
	}
	found.Owned = append(found.Owned, sweep.Resource{
		Kind: sweep.KindState, ID: store + "/" + s.Plan.Name + "/", Store: store, Role: sweep.RoleState, HasSpec: true, Region: spec.Region(),
		Tags: s.Plan.LabelsOf(spec), Created: spec.Metadata.CreationTimestamp, Project: spec.Spec.Project,
	})
	return nil
}
