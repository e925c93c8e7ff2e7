package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// An Extension either adds By to a cluster's lifetime, or keeps the cluster until Down.
type Extension struct {
	By   time.Duration
	Keep bool
}

// Extend writes the new expiry to the cluster's lock, and returns it. It counts from the present expiry, or from the
// cloud's time if that has passed.
func Extend(ctx context.Context, records record.Store, rec record.Record, extension Extension) (time.Time, error) {
	c, err := open(rec)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s keeps the lifetime that --cluster-ttl gave it, since %w", rec.Cluster, err)
	}
	found, err := c.look(ctx)
	spec, _ := sweep.SpecHolder(found.Owned)
	own := c.own(found)
	switch {
	case found.Other != nil:
		return time.Time{}, fmt.Errorf("another cluster has taken the name %s (%s), so nothing was changed", rec.Cluster, found.Whose())
	case err != nil:
		return time.Time{}, fmt.Errorf("nothing was changed, because %s cannot be checked: %w", rec.Cluster, err)
	case !found.IsLive():
		return time.Time{}, fmt.Errorf("%s no longer exists: kops-e2e down %[1]s removes its record and any leftovers", rec.Cluster)
	case !spec.HasSpec:
		return time.Time{}, fmt.Errorf("nothing was changed, because no state store of this cloud has the spec of %s, beside which the expiry is kept", rec.Cluster)
	case own.Protection == owner.KeepTag && !extension.Keep:
		return time.Time{}, fmt.Errorf("--by: %s is kept until Down, so it has no expiry to move; --keep renews its certificate", rec.Cluster)
	case owner.Run(spec.Tags) != "" && owner.Store(spec.Tags) == "" && !slices.Contains(rec.OwnStores, spec.Store):
		return time.Time{}, fmt.Errorf("nothing was changed, because the tags of %s do not name its state store, so the janitor would miss an extension: create it again", rec.Cluster)
	}

	lock, err := c.extendLock(ctx, spec.Store, own.Expires, extension)
	if err != nil {
		return time.Time{}, fmt.Errorf("nothing was changed: %w", err)
	}
	rec = records.Load(rec.Cluster)
	if rec.RunInfo.Run == lock.Run {
		rec.RunInfo.Expires, rec.Kept = lock.Expires, lock.Keep
		if err := records.Save(ctx, rec); err != nil {
			klog.Warningf("the cloud has the new expiry, and the run record does not: %v", err)
		}
	}
	return lock.Expires, nil
}

// extendLock also makes the lock of a cluster that has none. tagged is the latest expiry in the cluster's tags.
func (c recorded) extendLock(ctx context.Context, store string, tagged time.Time, extension Extension) (owner.Lock, error) {
	now, err := c.can.Sweeper.Now(ctx)
	if err != nil {
		return owner.Lock{}, err
	}
	object, err := c.can.Sweeper.Lock(ctx, store, c.Cluster)
	if err != nil {
		return owner.Lock{}, err
	}
	return owner.UpdateLock(ctx, object, func(lock *owner.Lock) error {
		if lock.Run == "" {
			lock.RunInfo, lock.Calls = c.RunInfo, map[string]time.Time{}
		}
		if lock.Run != c.RunInfo.Run || lock.DeletedBy != "" {
			return errors.New("another call has begun to delete the cluster; if that has failed, run Down again")
		}
		lock.Keep, lock.Expires = lock.Keep || extension.Keep, owner.Later(lock.Expires, tagged)
		if extension.Keep {
			return nil
		}
		lock.Expires = owner.Later(lock.Expires, now).Add(extension.By).Truncate(time.Second)
		err := plan.CheckLifetime(lock.Expires.Sub(now))
		if err != nil {
			return fmt.Errorf("--by: %w", err)
		}
		return nil
	})
}
