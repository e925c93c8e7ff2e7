// Package find looks for a cluster, and asks the rule of ownership what the call may do with it.
package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A Cluster is what has been found under one name, with the verdict on it. The zero value allows nothing.
type Cluster struct {
	owner.Verdict
	sweep.Found
	// Sweeper is nil if only kops can reach the cluster.
	Sweeper sweep.Provider
	// Now is the cloud's time at the listing, or zero.
	Now time.Time

	caller owner.Caller
	// unleased is the project in the cluster's spec, if Boskos may have given that to another job.
	unleased string
}

// A Query says who looks for a cluster, and how.
type Query struct {
	Caller owner.Caller
	// Record is this machine's record of the cluster, or zero.
	Record  record.Record
	Sweeper sweep.Provider
	List    func(context.Context) (sweep.Found, error)
	// Unleased, if set, reports whether Boskos may have given a project to another job.
	Unleased func(project string) bool
	// Waits makes Judge wait to see whether a call that seems to use the cluster is still alive.
	Waits bool
}

// Judge lists the cluster and decides. With an error, the verdict rests on what could be listed.
func (q Query) Judge(ctx context.Context) (Cluster, error) {
	if q.Record.HasCluster() && q.Record.Account != "" && q.Sweeper != nil {
		// In another account, the cluster would seem to be gone. The listing reports credentials that do not work.
		account, _ := q.Sweeper.Account(ctx)
		if err := q.Record.CheckAccount(account); err != nil {
			return Cluster{}, err
		}
	}
	found, err := q.List(ctx)
	c := Cluster{Found: found, Sweeper: q.Sweeper, caller: q.Caller}
	_, mayRunElsewhere := errors.AsType[*sweep.UnknownRegionError](err)
	listedNothing := err != nil && len(found.Unknown) == 0
	if mayRunElsewhere || listedNothing {
		return c, err
	}
	spec, hasSpec := sweep.SpecHolder(found.Evidence())
	if hasSpec && q.Unleased != nil && q.Unleased(spec.Project) {
		c.unleased = spec.Project
	}
	if q.Caller.Run != "" {
		c.caller.LostTags = q.hasLostTags(found.Evidence())
	}
	if q.Sweeper != nil && !q.Caller.Bound && len(found.Evidence()) > 0 {
		c.Now, _ = q.Sweeper.Now(ctx) // Without it, nothing counts as expired.
	}
	c.Verdict = owner.Decide(c.caller, c.Summary(), c.Now)
	c.Target.Foreign = sweep.ExcludedBy(c.Verdict)

	if c.InUse && q.Waits {
		c.awaitSignOfLife(ctx)
		q.Waits = false
		return q.Judge(ctx)
	}
	if c.Right == owner.Undecided && err == nil {
		err = fmt.Errorf("cannot tell whether %s is in use, extended or kept, since the credentials may not read %s", found.Target.Cluster, found.UnreadLock())
	}
	return c, err
}

// hasLostTags reports whether the resources without a run's tags are those of the caller's run. The spec is deleted
// last. So once it is gone, the record vouches only for leftovers, and a cluster that lives is someone else's.
func (q Query) hasLostTags(evidence []sweep.Resource) bool {
	if slices.ContainsFunc(evidence, q.isOwnUntaggedSpec) {
		return true
	}
	isLiveAndUntagged := func(r sweep.Resource) bool { return r.Evidence().Live && owner.Run(r.Tags) == "" }
	return q.Record.TagsRemoved && !slices.ContainsFunc(evidence, isLiveAndUntagged)
}

// isOwnUntaggedSpec recognises the run's spec after a script has replaced it with one that lacks the run's tags.
// kops then removes those tags from the resources too.
func (q Query) isOwnUntaggedSpec(r sweep.Resource) bool {
	return r.Role == sweep.RoleState && r.HasSpec && owner.Run(r.Tags) == "" && r.Store == q.Record.StateStore && q.Record.WroteSpec(r.Created)
}

// Summary is the evidence that the verdict rests on.
func (c Cluster) Summary() owner.Cluster {
	cluster := c.OwnerEvidence(c.Target.Cluster)
	cluster.Unleased = c.unleased
	return cluster
}

// ErrLockTaken means that a run which the verdict does not cover has taken the cluster's lock since the listing.
var ErrLockTaken = errors.New("another run is creating it")

// CheckLock decides again with the cluster's lock as it is now, since another call may have changed it since the listing.
func (c Cluster) CheckLock(lock owner.Lock) error {
	if c.Excludes(lock.Evidence()) {
		return ErrLockTaken
	}
	cluster := c.Summary()
	cluster.Evidence = append(cluster.Evidence, lock.Evidence())
	if verdict := owner.Decide(c.caller, cluster, c.Now); verdict.Right == owner.Foreign {
		return errors.New(verdict.Reason)
	}
	return nil
}

// awaitSignOfLife returns when a call has renewed the cluster's lock, or none has for so long that all count as dead.
func (c Cluster) awaitSignOfLife(ctx context.Context) {
	klog.Infof("a call may be using %s; waiting up to %s to see whether it is alive", c.Target.Cluster, owner.ValidFor)
	locks := c.Target
	locks.Roles = []sweep.Role{sweep.RoleState}
	_ = poll.For(ctx, owner.ValidFor+5*time.Second, 2*time.Second, func(ctx context.Context) error { // The next listing decides.
		listing, listErr := sweep.List(ctx, c.Sweeper, locks)
		now, clockErr := c.Sweeper.Now(ctx)
		unchanged := slices.ContainsFunc(listing.Evidence(), func(r sweep.Resource) bool {
			return r.Lock != nil && r.Lock.InUse(now) && c.hasLock(*r.Lock)
		})
		if unchanged {
			return errors.New("the lock is unchanged")
		}
		return cmp.Or(listErr, clockErr)
	})
}

func (c Cluster) hasLock(lock owner.Lock) bool {
	return slices.ContainsFunc(c.Evidence(), func(r sweep.Resource) bool {
		return r.Lock != nil && r.Lock.Run == lock.Run && r.Lock.Renewals == lock.Renewals
	})
}

// Exists reports whether anything was found that the verdict covers.
func (c Cluster) Exists() bool {
	return slices.ContainsFunc(c.Makers, func(m owner.Maker) bool { return m.Example != "" })
}

// IsLive reports whether the verdict covers more than leftovers.
func (c Cluster) IsLive() bool {
	return slices.ContainsFunc(c.Makers, func(m owner.Maker) bool { return m.Live })
}

// Whose says who made the cluster: the one that the call must leave alone, if there is one.
func (c Cluster) Whose() string {
	if c.Other != nil {
		return c.Other.Describe(c.Now)
	}
	if i := slices.IndexFunc(c.Makers, func(m owner.Maker) bool { return m.E2E() && m.Live }); i >= 0 {
		return c.Makers[i].Describe(c.Now)
	}
	return c.Makers[0].Describe(c.Now)
}

// Spec returns the resource that holds the cluster's spec, or a zero one.
func (c Cluster) Spec() sweep.Resource {
	spec, _ := sweep.SpecHolder(c.Evidence())
	return spec
}

// KopsMayDelete reports whether kops may be given the cluster's spec.
func (c Cluster) KopsMayDelete() bool {
	spec, found := sweep.SpecHolder(c.Evidence())
	isOfThisCloud := spec.Problem == "" || spec.Project != ""
	if !found || !isOfThisCloud || !c.Allows() {
		return false
	}
	// kops would not tell two clusters of one name apart.
	isAnothersLock := func(r sweep.Resource) bool { return r.Lock != nil && r.Store == spec.Store && c.Excludes(r.Evidence()) }
	if c.Other != nil || slices.ContainsFunc(c.Evidence(), isAnothersLock) {
		return false
	}
	// A listing that failed may hide such a cluster. kops has the same credentials, so a denial stops it too.
	return c.Unknown.AllDenied()
}
