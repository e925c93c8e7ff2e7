package deployer

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func (r *run) tearDown(ctx, dumping context.Context) error {
	var err error
	if r.up && !r.claimed {
		klog.Info("Up created nothing, so there is no cluster to delete")
	} else {
		err = r.deleteAll(ctx, dumping)
	}
	return errors.Join(err, step.RunAll(ctx, step.Step{Name: "give back project", Do: r.giveBack, Omit: r.holdings.IsEmpty() || r.keepsHoldings()}))
}

func (r *run) deleteAll(ctx, dumping context.Context) error {
	var seen sighting
	find := func(ctx context.Context) (err error) {
		seen, err = r.sight(ctx, seen.target)
		if r.sweeps() {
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
		err = step.Do(ctx, "delete stores", func(ctx context.Context) error { return r.deleteStores(ctx, r.current().OwnStores) })
	}
	if err != nil {
		return err
	}
	if err := r.records.Remove(ctx, r.current()); err != nil {
		klog.Warningf("removing the run record: %v", err)
	}
	return nil
}

func (r *run) deleteStores(ctx context.Context, urls []string) error {
	var errs []error
	for _, url := range urls {
		errs = append(errs, r.cloud.DeleteStore(ctx, url, r.cluster()))
	}
	return errors.Join(errs...)
}
