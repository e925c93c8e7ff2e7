package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// A sighting is what a look at the cloud says of the cluster.
type sighting struct {
	// forKops is whether kops has the cluster in its state store, and may delete it.
	forKops bool
	// target is for the sweeper, on AWS.
	target sweep.Target
}

// sight looks for the cluster. A run that called Up sees only its own. known is the target of an earlier look, if any.
func (r *run) sight(ctx context.Context, known sweep.Target) (sighting, error) {
	if r.aws == nil {
		return r.sightWithKops(ctx)
	}
	seen := sighting{target: known}
	if known.Cluster == "" {
		seen.target = aws.Target(r.cluster())
	}
	cfg, err := r.aws.Config(ctx, "")
	if err != nil {
		return seen, err
	}
	var listing sweep.Listing
	if r.up {
		seen.target.Foreign = aws.NotOf(r.stamp.Run)
		telling := seen.target
		telling.Kinds = []string{sweep.KindGroup, sweep.KindVPC, sweep.KindState}
		listing, err = sweep.List(ctx, cfg, telling)
	} else {
		seen.target, listing, err = r.aws.Find(ctx, seen.target)
	}
	if listing.Contested {
		return seen, fmt.Errorf("another cluster has taken the name %s, so only what is tagged as this run's will be deleted", r.name)
	}
	if err != nil {
		return seen, err
	}
	if !r.adoptSpec(listing) && r.stateIsReadable(listing) {
		return seen, nil
	}
	withKops, err := r.sightWithKops(ctx)
	seen.forKops = withKops.forKops
	return seen, err
}

// stateIsReadable reports whether the sweeper would have seen the cluster's spec, had there been one.
func (r *run) stateIsReadable(listing sweep.Listing) bool {
	return len(listing.Warnings) == 0 && strings.HasPrefix(r.current().StateStore, "s3://")
}

// adoptSpec reports whether the listing has the cluster's spec, and takes the store and the region from it.
func (r *run) adoptSpec(listing sweep.Listing) bool {
	i := specHolder(listing.Owned)
	if i < 0 {
		return false
	}
	holder := listing.Owned[i]
	r.change(func(rec *record.Record) {
		rec.Region, rec.StateStore = cmp.Or(holder.Region, rec.Region), r.storeOf(holder)
	})
	return true
}

// specHolder returns the index of the resource that holds the cluster's spec, or -1.
func specHolder(resources []sweep.Resource) int {
	return slices.IndexFunc(resources, func(res sweep.Resource) bool { return res.HasSpec })
}

// storeOf returns the URL of the state store that holder is, or lies in.
func (p *plan) storeOf(holder sweep.Resource) string {
	if holder.Kind == sweep.KindState {
		return strings.TrimSuffix(holder.ID, "/"+p.name+"/")
	}
	return "s3://" + holder.ID
}

func (r *run) sightWithKops(ctx context.Context) (sighting, error) {
	store := r.current().StateStore
	if store == "" {
		return sighting{}, nil // No project was ever leased.
	}
	if err := r.findKops(ctx); err != nil {
		if r.isAbsent(ctx, store, err) {
			return sighting{}, nil
		}
		return sighting{}, err
	}
	if r.aws != nil && r.up && strings.HasPrefix(store, "s3://") {
		return sighting{forKops: true}, nil // The sweeper has read the spec's labels already.
	}
	spec, err := r.kops().ReadCluster(ctx)
	switch {
	case r.isAbsent(ctx, store, err):
		return sighting{}, nil
	case err != nil:
		return sighting{}, err
	case r.up && owner.Run(spec.Spec.CloudLabels) != r.stamp.Run:
		klog.Warningf("another cluster has taken the name %s, and is left alone", r.name)
		return sighting{}, nil
	}
	return sighting{forKops: true}, nil
}

// isAbsent reports whether kops' error is a definite "not found". It cannot tell a store that is gone from one that it cannot read.
func (r *run) isAbsent(ctx context.Context, store string, err error) bool {
	if err == nil || errors.Is(err, kops.ErrNoCluster) {
		return err != nil
	}
	gone, _ := r.cloud.StoreIsGone(ctx, store) // If that cannot be told, kops' error stands.
	return gone
}
