package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// unleased stands for the project until there is one.
const unleased = "<leased project>"

// leases reports whether the project comes from Boskos.
func (p *plan) leases() bool { return p.gce != nil && p.givenProject() == "" }

func (p *plan) givenProject() string { return cmp.Or(p.create.Value("project"), p.GCPProject) }

// project is "" off GCE, and before the lease.
func (p *plan) project() string {
	if p.gce == nil || p.gce.Project == unleased {
		return ""
	}
	return p.gce.Project
}

// resumeLease takes over the lease of an earlier invocation, if that still holds.
func (r *run) resumeLease(ctx context.Context) {
	held := r.holdings.Lease
	if held.Name == "" || r.stopHeartbeat != nil {
		return
	}
	if err := held.Renew(ctx); errors.Is(err, boskos.ErrLost) {
		klog.Warningf("the lease of %s has lapsed", held.Name)
		r.holdings = record.Holdings{}
		return
	} else if err != nil {
		klog.Warning(step.Calm(err.Error()))
	}
	r.hold(ctx)
}

// hold starts the heartbeat, and uses the leased project.
func (r *run) hold(ctx context.Context) {
	ctx, r.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	go r.holdings.Lease.Heartbeat(ctx, r.BoskosHeartbeatInterval)
	if !r.leases() {
		return
	}
	r.change(func(rec *record.Record) {
		r.gce.Project = r.holdings.Lease.Name
		r.chooseStores()
		if rec.Project == "" {
			r.noteStores(rec)
		}
	})
	step.Note(ctx, "project", r.gce.Project)
}

func (r *run) lease(ctx context.Context) error {
	if r.holdings.Lease.Name != "" {
		return nil
	}
	limited, cancel := poll.Within(ctx, r.BoskosAcquireTimeout)
	defer cancel()
	// Scenario scripts send their own heartbeats under this name.
	lease, err := boskos.Acquire(limited, r.BoskosLocation, r.key.Job+"-kubetest2", r.BoskosResourceType)
	if err != nil {
		return fmt.Errorf("%w (outside Prow, give --gcp-project)", err)
	}
	klog.Infof("leased the project %s", lease.Name)
	r.holdings.Lease = lease
	r.hold(ctx)
	return errors.Join(r.records.SetHoldings(r.key, r.holdings), r.export())
}

// keepsHoldings reports whether a later invocation will need the lease and the staged build.
func (r *run) keepsHoldings() bool {
	if r.down {
		return !r.up && !r.build && !r.holdings.UpBegan
	}
	return !r.failed
}

// giveBack deletes the staged build and releases the lease. It may be called again.
func (r *run) giveBack(ctx context.Context) error {
	var stagingErr, leaseErr error
	if r.holdings.Staging != "" {
		stagingErr = r.cloud.DeleteStore(ctx, r.holdings.Staging, cloud.Cluster{Name: r.holdings.StagedFor})
	}
	if r.holdings.Lease.Name != "" {
		if r.stopHeartbeat != nil {
			r.stopHeartbeat()
		}
		leaseErr = r.holdings.Lease.Release(ctx)
	}
	// Once the project is back, its buckets are for Boskos' janitor.
	if leaseErr == nil {
		r.holdings = record.Holdings{}
	}
	return errors.Join(stagingErr, leaseErr, r.records.SetHoldings(r.key, r.holdings))
}
