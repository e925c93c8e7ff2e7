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
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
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

func (r *run) tearDown(ctx, dumping context.Context) error {
	var err error
	if r.up && !r.claimed {
		klog.Info("Up created nothing, so there is no cluster to delete")
	} else {
		err = r.deleteAll(ctx, dumping)
	}
	return errors.Join(err, step.RunAll(ctx, step.Step{Name: "give back project", Do: r.giveBack, Omit: r.holdings.IsEmpty() || r.keepsHoldings()}))
}

// isAbsent reports whether kops' error is a definite "not found". It cannot tell a store that is gone from one that it cannot read.
func (r *run) isAbsent(ctx context.Context, err error) bool {
	if err == nil || errors.Is(err, kops.ErrNoCluster) {
		return err != nil
	}
	gone, _ := r.cloud.StoreIsGone(ctx, r.current().StateStore) // If that cannot be told, kops' error stands.
	return gone
}

func (r *run) deleteAll(ctx, dumping context.Context) error {
	var seen sighting
	find := func(ctx context.Context) (err error) {
		seen, err = r.sight(ctx, seen.target)
		if r.aws != nil {
			return step.Warn(err) // The sweep has the last word.
		}
		return err
	}
	findErr := step.RunAll(ctx, step.Step{Name: "find cluster", Do: find})
	if seen.forKops {
		// Neither the dump's failure nor its time is the deletion's.
		_ = step.Do(ctx, "dump logs", func(ctx context.Context) error {
			ctx, cancel := context.WithCancelCause(ctx)
			defer cancel(nil)
			defer context.AfterFunc(dumping, func() { cancel(context.Cause(dumping)) })()
			return step.Warn(r.collect(ctx))
		})
	}

	ifOurs := func(do func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if !seen.forKops {
				return nil
			}
			return do(ctx)
		}
	}
	ctx, cancel := poll.Within(ctx, r.DeleteTimeout)
	defer cancel()
	err := errors.Join(findErr, step.RunAll(ctx,
		// A newer run may have taken the name during the dump.
		step.Step{Name: "check owner", Do: find, Omit: !seen.forKops || !r.up},
		step.Step{Name: "destroy Terraform's resources", Do: ifOurs(r.destroyTerraform), After: []string{"check owner"}, Omit: !seen.forKops || !r.hasTerraformState()},
		step.Step{Name: "delete cluster", Do: ifOurs(func(ctx context.Context) error { return r.deleteCluster(ctx, seen.target) }), After: []string{"destroy Terraform's resources"}, Omit: !seen.forKops},
		step.Step{Name: "sweep", Do: func(ctx context.Context) error { return r.sweepLeftovers(ctx, seen) }, After: []string{"delete cluster"}, Omit: r.aws == nil},
	))
	// Without a sweeper, the state store is the only way to what is left of a cluster.
	if err == nil && r.aws == nil && len(r.current().OwnStores) > 0 {
		err = step.Do(ctx, "delete stores", r.deleteStores)
	}
	if err != nil {
		return err
	}
	if err := r.records.Remove(ctx, r.current()); err != nil {
		klog.Warningf("removing the run record: %v", err)
	}
	return nil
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
	i := slices.IndexFunc(listing.Owned, func(res sweep.Resource) bool { return res.HasSpec })
	if i < 0 {
		return false
	}
	holder := listing.Owned[i]
	r.change(func(rec *record.Record) {
		rec.Region = cmp.Or(holder.Region, rec.Region)
		if rec.StateStore = "s3://" + holder.ID; holder.Kind == sweep.KindState {
			rec.StateStore = strings.TrimSuffix(holder.ID, "/"+r.name+"/")
		}
	})
	return true
}

func (r *run) sightWithKops(ctx context.Context) (sighting, error) {
	store := r.current().StateStore
	if store == "" {
		return sighting{}, nil // No project was ever leased.
	}
	if err := r.findKops(ctx); err != nil {
		if r.isAbsent(ctx, err) {
			return sighting{}, nil
		}
		return sighting{}, err
	}
	if r.aws != nil && r.up && strings.HasPrefix(store, "s3://") {
		return sighting{forKops: true}, nil // The sweeper has read the spec's labels already.
	}
	spec, err := r.kops().ReadCluster(ctx)
	switch {
	case r.isAbsent(ctx, err):
		return sighting{}, nil
	case err != nil:
		return sighting{}, err
	case r.up && owner.Run(spec.Spec.CloudLabels) != r.stamp.Run:
		klog.Warningf("another cluster has taken the name %s, and is left alone", r.name)
		return sighting{}, nil
	}
	return sighting{forKops: true}, nil
}

func (r *run) deleteStores(ctx context.Context) error {
	var errs []error
	for _, url := range r.current().OwnStores {
		errs = append(errs, r.cloud.DeleteStore(ctx, url, r.cluster()))
	}
	return errors.Join(errs...)
}
