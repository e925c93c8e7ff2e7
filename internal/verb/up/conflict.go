package up

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
)

const (
	// firstConflictPause doubles after each check, since runs that collide begin together.
	firstConflictPause = 20 * time.Second
	conflictLimit      = time.Minute
)

// findConflict returns an *owner.TakenError if another run has taken the name since Up found it
// free. It ignores what it cannot read, because kops reports any other problem with the account.
func (c *nameClaim) findConflict(ctx context.Context, moreRoles ...sweep.Role) (sweep.Listing, error) {
	ctx, cancel := poll.Within(ctx, conflictLimit)
	defer cancel()
	s, own, sweeper := c.s, c.s.OwnRun(), c.s.Capabilities().Sweeper
	taken := &owner.TakenError{Cluster: c.p.Name, Reason: "another run took it during this Up", Late: true}
	if sweeper == nil {
		spec, _ := s.Kops.Client().ReadCluster(ctx)
		if other := owner.Run(spec.Spec.CloudLabels); other != "" && other != own {
			taken.Evidence = "the state store has the cluster of run " + other
			return sweep.Listing{}, taken
		}
		return sweep.Listing{}, nil
	}
	target := find.OwnTarget(s)
	target.Roles, target.HoldsLock = append(sweep.OwnerRoles(), moreRoles...), true
	listing, _ := sweep.ListAndWiden(ctx, sweeper, &target)
	if other, found := sweep.FindConflict(own, sweep.CreatedSince(c.earlier.Listing, own), listing); found {
		taken.Evidence = other.String() + " is tagged for run " + owner.Run(other.Tags)
		return listing, taken
	}
	return listing, nil
}

func (c *nameClaim) checkNoConflict(ctx context.Context) error {
	_, err := c.findConflict(ctx)
	return err
}

// checkBeforeLaunch is the last check before kops creates cloud resources. It also records two
// things from the spec: whether there will be DNS records, and the region, which a template may have chosen.
func (c *nameClaim) checkBeforeLaunch(ctx context.Context) error {
	var buckets []sweep.Role
	if len(c.s.Record().OwnStores) > 0 {
		buckets = []sweep.Role{sweep.RoleBucket}
	}
	listing, err := c.findConflict(ctx, buckets...)
	if err != nil {
		return err
	}
	c.s.Update(func(rec *record.Record) {
		rec.NoDNS = c.p.RefusesDNS
		if spec, found := sweep.SpecHolder(listing.Owned); found {
			rec.Region, rec.NoDNS = cmp.Or(spec.Region, rec.Region), listing.DNS == sweep.DNSNone
		}
	})
	return c.s.Save(ctx)
}

// watchForConflict returns when it finds one. Without it, Up would wait until its time limit and then blame the cluster.
func (c *nameClaim) watchForConflict(ctx context.Context) error {
	for pause := firstConflictPause; poll.Sleep(ctx, pause) == nil; pause *= 2 {
		if err := c.checkNoConflict(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// addConflict puts any conflict before the error of a failed Up, and records it for Down.
func (c *nameClaim) addConflict(ctx context.Context, err error) error {
	if !owner.IsTaken(err) && ctx.Err() == nil {
		err = errors.Join(c.checkNoConflict(ctx), err)
	}
	if owner.IsTaken(err) {
		c.s.Update(func(rec *record.Record) { rec.NameTaken = true })
		if err := c.s.Save(ctx); err != nil {
			klog.Warning(step.OneLine(err.Error()))
		}
	}
	return err
}
