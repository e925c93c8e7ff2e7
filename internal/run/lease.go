package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A leaseHolder is the part of a run's state that depends on the project. Its methods may be called from any goroutine.
type leaseHolder interface {
	// Project is the one that the run has leased or was given, or "".
	Project() string
	// UseProject makes a leased project the run's.
	UseProject(project string)
	Record() record.Record
	Update(change func(*record.Record))
}

// A Lease holds one run's reservations. Only one verb may use it at a time.
type Lease struct {
	plan    *plan.Plan
	run     leaseHolder
	records record.Store
	// key is that of the run whose reservations these are.
	key record.Key
	// selected is the record that the call began with, or zero.
	selected record.Record

	reservations record.Reservations
	// heartbeat is nil unless this invocation renews a lease.
	heartbeat *boskos.Heartbeat

	mu sync.Mutex
	// stopVerb stops the verb that is running, if one is.
	stopVerb context.CancelCauseFunc
}

// openLease reads the reservations that the earlier invocations of the run with this key left.
func openLease(p *plan.Plan, run leaseHolder, records record.Store, key record.Key, selected record.Record) *Lease {
	return &Lease{plan: p, run: run, records: records, key: key, selected: selected, reservations: records.Reservations(key)}
}

// Resume takes over the lease of an earlier invocation. If the lease has ended and this invocation needs
// nothing in the project, it drops the lease, and may lease another project later.
func (m *Lease) Resume(ctx context.Context) {
	p, project := m.plan, m.reservations.Lease.Name
	if project == "" || m.heartbeat != nil {
		return
	}
	if m.reservations.UpBegan && !p.Up {
		// The records of the first release do not say so.
		m.run.Update(func(rec *record.Record) { rec.Leased = rec.Leased || rec.Project == project })
	}
	m.startHeartbeat(ctx)
	if creates := p.Build || p.Up; project != p.GivenProject && (creates || !m.reservations.UpBegan) {
		if err := m.heartbeat.Confirm(ctx); errors.Is(err, boskos.ErrLost) || creates && errors.Is(err, boskos.ErrUnconfirmed) {
			klog.Warningf("going on without the lease and the staged build: %s", step.OneLine(err.Error()))
			m.stopHeartbeat()
			m.reservations = record.Reservations{}
			return
		}
	}
	m.useProject(ctx)
}

// Acquire leases a project, or confirms the lease that the run has.
func (m *Lease) Acquire(ctx context.Context) error {
	if m.heartbeat != nil {
		return m.heartbeat.Confirm(ctx)
	}
	p := m.plan
	limited, cancel := poll.Within(ctx, p.BoskosAcquireTimeout)
	defer cancel()
	lease, err := boskos.Acquire(limited, p.BoskosLocation, ownerOf(p), p.BoskosResourceType)
	if err != nil {
		return fmt.Errorf("%w (outside Prow, give --gcp-project)", err)
	}
	klog.Infof("leased the project %s", lease.Name)
	m.reservations.Lease = lease
	m.startHeartbeat(ctx)
	m.useProject(ctx)
	return m.save()
}

// ownerOf names the build where it can, so that Boskos tells two builds of a job apart. Between the calls of a
// scenario script, the script renews the lease itself, under the job's name alone.
func ownerOf(p *plan.Plan) string {
	if p.Up && p.Down && p.Key.Build != "" {
		return p.Key.Job + "-" + p.Key.Build + "-kubetest2"
	}
	return p.Key.Job + "-kubetest2"
}

// useProject does nothing if the flags give a project.
func (m *Lease) useProject(ctx context.Context) {
	if m.plan.Leases {
		m.run.UseProject(m.reservations.Lease.Name)
		step.SetMetadata(ctx, "project", m.reservations.Lease.Name)
	}
}

func (m *Lease) save() error { return m.records.SetReservations(m.key, m.reservations) }

// ReserveStaging records the bucket that Build is about to create.
func (m *Lease) ReserveStaging(url string) error {
	m.reservations.Staging, m.reservations.StagedFor = url, m.plan.Name
	return m.save()
}

// Staging returns the bucket that the run has reserved for a build, and the cluster that it is for. Both may be "".
func (m *Lease) Staging() (url, cluster string) {
	return m.reservations.Staging, m.reservations.StagedFor
}

// RecordUpBegan records that Up uses the reservations, so that a later Down releases them.
func (m *Lease) RecordUpBegan() error {
	m.reservations.UpBegan = true
	return m.save()
}

// startHeartbeat renews the lease. If the lease ends, it stops the verb that is using the project.
func (m *Lease) startHeartbeat(ctx context.Context) {
	lease := m.reservations.Lease
	m.heartbeat = boskos.StartHeartbeat(context.WithoutCancel(ctx), lease, m.plan.BoskosHeartbeatInterval, func(cause error) {
		inUse := lease.Name == m.run.Project() || lease.Name == m.run.Record().Project
		m.mu.Lock()
		defer m.mu.Unlock()
		if inUse && m.stopVerb != nil {
			m.stopVerb(cause)
		}
	})
}

// stopHeartbeat saves the time of the last renewal for later invocations. It forgets a lost lease: another
// build of the job may have the same owner, so once that leased the project, Boskos would accept our renewals too.
func (m *Lease) stopHeartbeat() {
	if m.heartbeat == nil {
		return
	}
	lease := m.heartbeat.Stop()
	lost := errors.Is(m.heartbeat.Err(), boskos.ErrLost)
	m.heartbeat = nil
	// Another invocation may have changed the reservations, or released them.
	stored := m.records.Reservations(m.key)
	current := stored.Lease.Name == lease.Name
	stored.Lease, m.reservations.Lease = lease, lease
	if lost {
		stored, m.reservations = record.Reservations{}, record.Reservations{}
	}
	if !current {
		return
	}
	if err := m.records.SetReservations(m.key, stored); err != nil {
		klog.Warningf("recording the state of the lease: %s", step.OneLine(err.Error()))
	}
}

// RenewLease renews the lease of the run with this key, unless it was renewed within pause. No call of that run may be running.
func RenewLease(ctx context.Context, records record.Store, key record.Key, pause time.Duration) error {
	m := &Lease{records: records, key: key, reservations: records.Reservations(key)}
	lease := m.reservations.Lease
	if lease.Name == "" || time.Since(lease.Renewed) < pause {
		return nil
	}
	m.heartbeat = boskos.StartHeartbeat(ctx, lease, pause, func(error) {})
	defer m.stopHeartbeat()
	err := m.heartbeat.Confirm(ctx)
	if err == nil && m.heartbeat.Stop().Renewed.Equal(lease.Renewed) {
		return fmt.Errorf("the lease of %s was not renewed", lease.Name)
	}
	return err
}
