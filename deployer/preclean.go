package deployer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// An earlierRun is what was found on AWS under the cluster's name, and judged removable.
type earlierRun struct {
	target  sweep.Target
	listing sweep.Listing
}

func (e earlierRun) isEmpty() bool { return len(e.listing.Owned) == 0 }

func (r *run) claimant() owner.Claimant {
	return owner.Claimant{Stamp: r.stamp, Recorded: r.earlier.Stamp.Run}
}

// findEarlier fails if the name belongs to a cluster that this run may not remove.
func (r *run) findEarlier(ctx context.Context, earlier *earlierRun) (err error) {
	// The region of this run gets no more calls than any other, unless there is a hit.
	stores := slices.Concat(r.cluster().Stores, []string{r.earlier.StateStore, r.earlier.DiscoveryStore})
	target := aws.Target(cloud.Cluster{Name: r.name, Region: r.earlier.Region, Stores: stores, OwnStores: r.earlier.OwnStores})
	if earlier.target, earlier.listing, err = r.aws.Find(ctx, target, r.current().Region); err != nil {
		return err
	}
	for _, warning := range earlier.listing.Warnings {
		klog.Warning(warning)
	}
	return aws.Judge(r.claimant(), r.name, earlier.listing)
}

// removeEarlier dumps no logs: they would be another run's.
func (r *run) removeEarlier(ctx context.Context, earlier earlierRun) error {
	ctx, cancel := poll.Within(ctx, r.DeleteTimeout)
	defer cancel()
	if r.aws == nil {
		return r.removeEarlierOffAWS(ctx)
	}
	earlier.target.Foreign = aws.Newcomer(earlier.listing)
	if !r.sweeps() {
		if err := r.removeEarlierWithKops(ctx, earlier); err != nil {
			return err
		}
	}
	report, err := r.sweep(ctx, earlier.target, "sweep-before-up.json")
	if i := slices.IndexFunc(report.Kept, earlier.target.Foreign); i >= 0 && err == nil {
		return owner.Taken(r.name, "another run has just made it", report.Kept[i].String())
	}
	return err
}

// removeEarlierOffAWS also takes the buckets of a run that ended before kops had written to them.
func (r *run) removeEarlierOffAWS(ctx context.Context) error {
	if err := r.removeEarlierWithKops(ctx, earlierRun{}); err != nil || !r.sharesAccountWithEarlier() {
		return err
	}
	return r.deleteStores(ctx, r.earlier.OwnStores)
}

// sharesAccountWithEarlier is false for a project that was leased then, and is another's now.
func (r *run) sharesAccountWithEarlier() bool {
	return r.earlier.Cloud == r.cloudName && r.earlier.Project == r.project()
}

// earlierStores are the state stores that may hold an earlier cluster of the name.
func (r *run) earlierStores(found sweep.Listing) (stores []string) {
	if i := specHolder(found.Owned); i >= 0 {
		return []string{r.storeOf(found.Owned[i])}
	}
	recorded := r.earlier.StateStore
	if r.sharesAccountWithEarlier() && recorded != "" && (r.state.Create || slices.Contains(r.earlier.OwnStores, recorded)) {
		stores = append(stores, recorded)
	}
	if !r.state.Create {
		stores = append(stores, r.state.URL)
	}
	return slices.Compact(stores)
}

// removeEarlierWithKops goes by the state stores alone.
func (r *run) removeEarlierWithKops(ctx context.Context, earlier earlierRun) error {
	for _, store := range r.earlierStores(earlier.listing) {
		if err := r.removeFromStore(ctx, store, earlier.target); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) removeFromStore(ctx context.Context, store string, target sweep.Target) error {
	client := r.kops()
	client.Env = append(client.Env, "KOPS_STATE_STORE="+store)
	spec, err := client.ReadCluster(ctx)
	if r.isAbsent(ctx, store, err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("looking for an earlier cluster in %s: %w", store, err)
	}
	labels := spec.Spec.CloudLabels
	if labels != nil { // Upstream's label for the job differs by cloud.
		labels[owner.UpstreamJobTag] = cmp.Or(labels[r.traits.JobLabel], labels[owner.UpstreamJobTag])
	}
	if reason := r.claimant().Obstacle(labels, spec.Metadata.CreationTimestamp, true); reason != "" {
		return owner.Taken(r.name, reason, "it is in the state store")
	}
	return r.kopsDelete(ctx, client, target)
}
