package deployer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const chooseAnotherName = "Nothing was changed: choose another --cluster-name"

func (u *up) taken(reason, evidence, advice string) error {
	return &owner.TakenError{Cluster: u.p.Name, Reason: reason, Evidence: evidence, Advice: advice}
}

// lockFile takes the name on this machine.
func (u *up) lockFile(ctx context.Context) error {
	err := u.s.Claim.LockFile(ctx, time.Second)
	if errors.Is(err, record.ErrLocked) {
		return u.taken("another run on this machine is using it", err.Error(), chooseAnotherName)
	}
	// The previous holder of the lock may have written the record.
	u.s.Stored = u.s.Records.Load(u.p.Name)
	return err
}

// recordAttempt tells the run's later calls that its Up has not passed, and whether the name was taken.
func (u *up) recordAttempt(ctx context.Context, taken bool) {
	p := u.p
	rec := u.s.Records.Run(p.Key, p.Name)
	switch {
	case !rec.HasCluster():
		rec = record.Record{Cluster: p.Name, Key: p.Key, Named: p.Named, Cloud: p.CloudName, NameTaken: taken}
	case taken, !p.Key.InJob():
		return // The earlier cluster is as good as it was.
	}
	rec.UpUnfinished = true
	if err := u.s.Records.Save(ctx, rec); err != nil {
		klog.V(1).Infof("recording the run: %v", err) // Up reports a state directory that cannot be written.
	}
}

// lockStore keeps runs on other machines from taking the name, and shows them that the cluster is in use. It only
// warns if the store cannot be locked, because Up also checks for a conflict later.
func (u *up) lockStore(ctx context.Context) error {
	info, store := u.s.Resolved.RunInfo, u.s.Resolved.Stores.State.URL
	err := u.s.Claim.Lock(ctx, func(lock *owner.Lock) error {
		if err := u.earlier.CheckLock(*lock); err != nil {
			return u.taken(err.Error(), "run "+lock.Run+" holds the lock in "+store, chooseAnotherName)
		}
		*lock = owner.Lock{RunInfo: info, Renewals: lock.Renewals}
		if info.Job == "" {
			lock.User = u.p.Environ.Get("USER", "LOGNAME")
		}
		return nil
	})
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err == nil, owner.IsTaken(err), ctx.Err() != nil:
		return err
	}
	return step.Warn(fmt.Errorf("the name cannot be locked in %s, so another run could take it at the same time: %w", store, err))
}

// writeRecord chooses the final names of the stores, and records everything that Up is about to create.
func (u *up) writeRecord(ctx context.Context) error {
	s := u.s
	free, err := u.storesAreFree(ctx)
	if err != nil {
		return err
	}
	if !free {
		info := s.Resolved.RunInfo
		info.Buckets += "-" + u.p.Nonce
		s.Restamp(info)
	}
	// The cluster has no DNS records yet. checkBeforeLaunch finds out whether it will.
	leased := s.Lease.Renews(s.Project())
	s.Update(func(rec *record.Record) { rec.NoDNS, rec.Leased = true, leased })
	rec := s.Record()
	klog.Infof("cluster %s, zones %s, state in %s, run %s", rec.Cluster, strings.Join(rec.Zones, ","), rec.StateStore, rec.RunInfo.Run)
	step.SetMetadata(ctx, "region", rec.Region)
	step.SetMetadata(ctx, "zones", strings.Join(rec.Zones, ","))
	if s.Stored.HasCluster() {
		if err := s.Records.End(ctx, s.Stored); err != nil {
			return err
		}
	}
	if err := errors.Join(s.Save(ctx), s.Lease.RecordUpBegan()); err != nil {
		return err
	}
	s.Standing = run.OwnRun
	return nil
}

// recordResources notes what kops has made, so that Down can delete it even if the spec is lost.
func (u *up) recordResources(ctx context.Context) error {
	target := find.Target(u.s)
	target.DNS = sweep.DNSNone
	_, err := sweep.List(ctx, u.s.Capabilities().Sweeper, target)
	return step.Warn(errors.Join(err, u.s.SaveProofs(ctx)))
}

func (u *up) storesAreFree(ctx context.Context) (bool, error) {
	isFree := u.s.Capabilities().StoreIsFree
	if isFree == nil {
		return true, nil
	}
	for _, url := range u.s.Record().OwnStores {
		if free, err := isFree(ctx, url); !free {
			return false, err
		}
	}
	return true, nil
}
