package deployer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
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
	earlier.target.Foreign = aws.Newcomer(earlier.listing)
	if !r.sweeps() {
		if err := r.removeEarlierWithKops(ctx, earlier); err != nil || r.aws == nil {
			return err
		}
	}
	report, err := r.sweep(ctx, earlier.target, "sweep-before-up.json")
	if i := slices.IndexFunc(report.Kept, earlier.target.Foreign); i >= 0 && err == nil {
		return owner.Taken(r.name, "another run has just made it", report.Kept[i].String())
	}
	return err
}

// earlierStore is the state store that may hold an earlier cluster of the name, or "".
func (r *run) earlierStore(found sweep.Listing) string {
	switch i := specHolder(found.Owned); {
	case i >= 0:
		return r.storeOf(found.Owned[i])
	case !r.state.Create:
		return r.state.URL
	case r.earlier.Project != r.project():
		return "" // A project that was leased then is another's now.
	}
	return r.earlier.StateStore // This run's bucket is new, and empty.
}

// removeEarlierWithKops goes by the state store alone.
func (r *run) removeEarlierWithKops(ctx context.Context, earlier earlierRun) error {
	store, client := r.earlierStore(earlier.listing), r.kops()
	if store == "" {
		return nil
	}
	client.Env = append(client.Env, "KOPS_STATE_STORE="+store)
	spec, err := client.ReadCluster(ctx)
	if errors.Is(err, kops.ErrNoCluster) || err != nil && r.state.Create {
		return nil
	}
	if err != nil {
		return err
	}
	labels := spec.Spec.CloudLabels
	if labels != nil { // Upstream's label for the job differs by cloud.
		labels[owner.UpstreamJobTag] = cmp.Or(labels[r.traits.JobLabel], labels[owner.UpstreamJobTag])
	}
	if reason := r.claimant().Obstacle(labels, spec.Metadata.CreationTimestamp, true); reason != "" {
		return owner.Taken(r.name, reason, "it is in the state store")
	}
	if err := r.kopsDelete(ctx, client, earlier.target, nil); err != nil {
		return err
	}
	return r.deleteStores(ctx, r.earlier.OwnStores)
}
