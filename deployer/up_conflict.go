package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	// firstConflictPause doubles after each check, since runs that collide begin together.
	firstConflictPause = 20 * time.Second
	conflictLimit      = time.Minute
)

// findConflict returns an *owner.TakenError if another run has taken the name since Up found it
// free. It ignores what it cannot read, because kops reports any other problem with the account.
func (u *up) findConflict(ctx context.Context, moreRoles ...sweep.Role) (sweep.Listing, error) {
	ctx, cancel := poll.Within(ctx, conflictLimit)
	defer cancel()
	s, own, sweeper := u.s, u.s.Resolved.RunInfo.Run, u.s.Capabilities().Sweeper
	target := find.Target(s)
	target.HeldBy = own
	found, _ := find.List(ctx, sweeper, target, append(sweep.OwnerRoles(), moreRoles...)...)
	listing := found.Listing
	// The cloud may go on listing the earlier cluster for a while.
	isNew := func(r sweep.Resource) bool { return u.earlier.Excludes(r.Evidence()) }
	if other, found := findRival(own, isNew, listing.Evidence()); found {
		return listing, u.takenLate(other.String() + " is tagged for run " + owner.Run(other.Tags))
	}
	return listing, nil
}

// findRival returns a resource which shows that another run has taken the name since this one found it free.
// If both runs have created only their buckets, the one with the older bucket keeps the name.
func findRival(own string, isNew func(sweep.Resource) bool, all []sweep.Resource) (sweep.Resource, bool) {
	slices.SortStableFunc(all, func(a, b sweep.Resource) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(owner.Run(a.Tags), owner.Run(b.Tags)))
	})
	ownBucket := slices.IndexFunc(all, func(r sweep.Resource) bool { return r.Role == sweep.RoleBucket && owner.Run(r.Tags) == own })
	for i, r := range all {
		run := owner.Run(r.Tags)
		if run == "" || run == own || !isNew(r) {
			continue
		}
		// A listing reads only the newest buckets, so an old bucket can first appear in a later listing.
		if r.Role != sweep.RoleBucket || i < ownBucket && all[ownBucket].Created.Sub(r.Created) < owner.Starting {
			return r, true
		}
	}
	return sweep.Resource{}, false
}

// takenLate is the error of a run that has begun to create its cluster.
func (u *up) takenLate(evidence string) error {
	return u.taken("another run took it during this Up", evidence, "Down deletes only what this run made. Give each run its own --cluster-name")
}

func (u *up) checkNoConflict(ctx context.Context) error {
	_, err := u.findConflict(ctx)
	return errors.Join(find.CheckNotLost(ctx, u.s, false), err)
}

// checkBeforeLaunch is the last check before kops creates cloud resources. It also records two
// things from the spec: whether there will be DNS records, and the region, which a template may have chosen.
func (u *up) checkBeforeLaunch(ctx context.Context) error {
	var buckets []sweep.Role
	if len(u.s.Record().OwnStores) > 0 {
		buckets = []sweep.Role{sweep.RoleBucket}
	}
	listing, err := u.findConflict(ctx, buckets...)
	if err != nil {
		return err
	}
	// The sweeper would look for the cluster in the wrong place.
	spec, isKept := sweep.SpecHolder(listing.Kept)
	if isKept && !u.p.Traits.HasProjects && owner.Run(spec.Tags) == u.s.Resolved.RunInfo.Run {
		return fmt.Errorf("the spec in %s cannot be used, since %s", spec.ID, spec.Problem)
	}
	u.s.Update(func(rec *record.Record) {
		rec.NoDNS = u.p.RefusesDNS
		if spec, found := sweep.SpecHolder(listing.Owned); found {
			rec.Region, rec.NoDNS = cmp.Or(spec.Region, rec.Region), listing.DNS == sweep.DNSNone
		}
	})
	return u.s.Save(ctx)
}

// watchForConflict returns when it finds one. Without it, Up would wait until its time limit and then blame the cluster.
func (u *up) watchForConflict(ctx context.Context) error {
	for pause := firstConflictPause; poll.Sleep(ctx, pause) == nil; pause *= 2 {
		if err := u.checkNoConflict(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// addConflict puts any conflict before the error of a failed Up, and records it for Down.
func (u *up) addConflict(ctx context.Context, err error) error {
	if !owner.IsTaken(err) && ctx.Err() == nil {
		err = errors.Join(u.checkNoConflict(ctx), err)
	}
	if owner.IsTaken(err) {
		u.s.Update(func(rec *record.Record) { rec.NameTaken = true })
		if err := u.s.Save(ctx); err != nil {
			klog.Warning(step.OneLine(err.Error()))
		}
	}
	return err
}
