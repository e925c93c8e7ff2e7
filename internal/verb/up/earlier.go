package up

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/remove"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const sweepReport = "sweep-before-up.json"

// findEarlier fails if the name belongs to a cluster that this run may not remove, or if it cannot tell.
func (c *nameClaim) findEarlier(ctx context.Context) (err error) {
	s, name := c.s, c.p.Name
	stores := slices.Concat(s.Cluster().Stores, []string{s.ClusterRecord.StateStore, s.ClusterRecord.DiscoveryStore})
	ownStores := s.ClusterRecord.OwnStores
	if c.p.Traits.HasProjects && !c.sharesAccountWithEarlier() {
		stores, ownStores = s.Cluster().Stores, nil // The earlier run's buckets are in another project.
	}
	target := find.Target(s.Capabilities().Sweeper, cloud.Cluster{Name: name, Region: s.ClusterRecord.Region, Stores: stores, OwnStores: ownStores})
	target.Tolerate, target.HoldsLock = find.IsDeniedBucketSearch, true
	if c.earlier, err = find.ByName(ctx, s, target, s.Record().Region); err != nil {
		return err
	}
	if failed := c.earlier.Unsearched.Without(sweep.Gap.Denied); len(failed) > 0 {
		klog.Warningf("could not search %s for %s; the first: %s", textlist.Count(len(failed), "region"), name, step.OneLine(failed[0].Error()))
	}
	if err := sweep.CheckDeletable(s.Requester().ConflictReason, name, c.earlier.Listing); err != nil {
		return err
	}
	// kops would take those resources over.
	if i := slices.IndexFunc(c.earlier.Kept, func(r sweep.Resource) bool { return r.SharedWith != "" }); i >= 0 {
		shared := c.earlier.Kept[i]
		return owner.Taken(name, "the cloud cannot tell it from the cluster "+shared.SharedWith, shared.Kind+" "+shared.ID)
	}
	if len(c.earlier.Owned) == 0 && len(c.earlier.Kept) > 0 {
		remove.LogKept(c.earlier.Kept)
		remove.WriteReport(ctx, s, sweepReport, sweep.Report{Deleted: []sweep.Resource{}, Kept: c.earlier.Kept, Warnings: c.earlier.Warnings})
	}
	return nil
}

// confirmReplacement logs whose the earlier cluster is. It asks a person at a terminal before a live one is deleted.
func (c *nameClaim) confirmReplacement(ctx context.Context, origin string, live bool) error {
	name := c.p.Name
	if !live {
		klog.Infof("removing what is left of an earlier cluster %s: %s", name, origin)
		return nil
	}
	if !c.p.Replace {
		yes, err := step.Confirm(ctx, fmt.Sprintf("The cluster %s exists: %s.\nDelete it and create a new one?", name, origin))
		if err != nil {
			return err
		}
		if !yes {
			return owner.Taken(name, "you chose to keep that cluster", origin)
		}
	}
	klog.Infof("replacing the cluster %s: %s", name, origin)
	step.SetMetadata(ctx, "replaced-cluster", origin)
	return nil
}

// earlierIsElsewhere reports whether the job's state store has a cluster of this name in another project, which only kops can reach.
func (c *nameClaim) earlierIsElsewhere() bool {
	spec, found := sweep.SpecHolder(c.earlier.Kept)
	return found && c.p.Traits.HasProjects && spec.Store == c.s.Resolved.Stores.State.URL
}

// removeEarlier dumps no logs, since they would be another run's.
func (c *nameClaim) removeEarlier(ctx context.Context) error {
	s, listing := c.s, c.earlier.Listing
	if s.Capabilities().Sweeper == nil {
		return c.removeEarlierWithoutSweeper(ctx)
	}
	if c.earlierIsElsewhere() {
		if err := c.removeFromStore(ctx, s.Resolved.Stores.State.URL, sweep.Target{}); err != nil || len(listing.Owned) == 0 {
			return err
		}
	}
	if err := c.confirmReplacement(ctx, sweep.DescribeOwner(listing, time.Now()), slices.ContainsFunc(listing.Owned, sweep.IsLive)); err != nil {
		return err
	}
	ctx, cancel := poll.Within(ctx, c.p.DeleteTimeout)
	defer cancel()
	target := c.earlier.Target
	target.Foreign = sweep.CreatedSince(listing)
	if !s.Sweeps() {
		if err := c.removeFromStores(ctx, target); err != nil {
			return err
		}
	}
	report, _, err := remove.WithSweeper(ctx, s, target)
	remove.WriteReport(ctx, s, sweepReport, report)
	if err != nil {
		return fmt.Errorf("%w\nThe earlier cluster is not gone. %s lists it, and --down --cluster-name=%s tries again", err, sweepReport, c.p.Name)
	}
	if i := slices.IndexFunc(report.Kept, func(r sweep.Resource) bool { return !r.Unrelated && target.Foreign(r) }); i >= 0 {
		return owner.Taken(c.p.Name, "another run has just made it", report.Kept[i].String())
	}
	return nil
}

// removeEarlierWithoutSweeper also deletes the buckets of a run that ended before kops had written to them.
func (c *nameClaim) removeEarlierWithoutSweeper(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, c.p.DeleteTimeout)
	defer cancel()
	if err := c.removeFromStores(ctx, sweep.Target{}); err != nil || !c.sharesAccountWithEarlier() {
		return err
	}
	return remove.Stores(ctx, c.s, c.s.ClusterRecord.OwnStores)
}

// sharesAccountWithEarlier is false if the earlier run leased a project that another job may hold now.
func (c *nameClaim) sharesAccountWithEarlier() bool {
	return c.s.ClusterRecord.Cloud == c.p.CloudName && c.s.ClusterRecord.Project == c.s.Project()
}

// earlierStores are the state stores that may hold an earlier cluster with the name.
func (c *nameClaim) earlierStores() (stores []string) {
	if spec, found := sweep.SpecHolder(c.earlier.Owned); found {
		return []string{spec.Store}
	}
	state, recorded := c.s.Resolved.Stores.State, c.s.ClusterRecord.StateStore
	if c.sharesAccountWithEarlier() && recorded != "" && (state.Create || slices.Contains(c.s.ClusterRecord.OwnStores, recorded)) {
		stores = append(stores, recorded)
	}
	if !state.Create {
		stores = append(stores, state.URL)
	}
	return slices.Compact(stores)
}

// removeFromStores has kops delete the cluster that each of the earlierStores holds.
func (c *nameClaim) removeFromStores(ctx context.Context, target sweep.Target) error {
	for _, store := range c.earlierStores() {
		if err := c.removeFromStore(ctx, store, target); err != nil {
			return err
		}
	}
	return nil
}

func (c *nameClaim) removeFromStore(ctx context.Context, store string, target sweep.Target) error {
	s, name, client := c.s, c.p.Name, c.s.Kops.Client()
	client.Env = append(client.Env, "KOPS_STATE_STORE="+store)
	spec, err := client.ReadCluster(ctx)
	if s.Kops.IsAbsent(ctx, store, err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("looking for an earlier cluster in %s: %w", store, err)
	}
	labels, created := c.p.LabelsOf(spec), spec.Metadata.CreationTimestamp
	if reason := s.Requester().ConflictReason(labels, created, true); reason != "" {
		return owner.Taken(name, reason, "it is in the state store")
	}
	if find.InUnleasedProject(s, spec) {
		return owner.Taken(name, "that cluster is in the project "+spec.Spec.Project+", which this run has not leased",
			"if Boskos has cleaned it, run kops delete cluster --unregister --yes --name="+name+" --state="+store)
	}
	// With a sweeper, removeEarlier has asked already.
	if target.Cluster == "" {
		if err := c.confirmReplacement(ctx, owner.Describe(labels, created, time.Now()), true); err != nil {
			return err
		}
	}
	if _, err := remove.WithKops(ctx, s, client, target); !errors.Is(err, kops.ErrNoCluster) {
		return err
	}
	return nil
}
