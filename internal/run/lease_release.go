package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// ShouldRelease reports whether the run has reservations that no later invocation will need. failed is whether Build or Up failed.
func (m *Lease) ShouldRelease(failed bool) bool {
	switch p := m.plan; {
	case m.reservations.IsEmpty(), m.holdsCluster():
		return false
	case p.Down:
		// Down on its own, before any Up, leaves a Build's reservations for that Up.
		return p.Up || p.Build || m.reservations.UpBegan
	}
	return failed
}

// holdsCluster reports whether a later Down needs the project. None follows a job that is one call, so what its Down
// could not delete goes to Boskos' janitor at once.
func (m *Lease) holdsCluster() bool {
	return slices.ContainsFunc(m.records.All(), func(rec record.Record) bool {
		isThisCalls := m.plan.Up && m.plan.Down && rec.RunInfo.Run == m.run.Record().RunInfo.Run
		return rec.HasCluster() && rec.Key == m.key && rec.Project == m.reservations.Lease.Name && !isThisCalls
	})
}

// Close releases what ShouldRelease says to, unless the lease is lost or unconfirmed, and stops the heartbeat.
func (m *Lease) Close(ctx context.Context, failed bool) error {
	defer m.stopHeartbeat()
	if !m.ShouldRelease(failed) || m.heartbeat != nil && m.heartbeat.Err() != nil {
		return nil
	}
	return m.ReleaseAll(ctx)
}

// ReleaseAll deletes the staged build and releases the lease. It may be called again.
func (m *Lease) ReleaseAll(ctx context.Context) error {
	lease := m.reservations.Lease
	if lease.Name != "" {
		if m.heartbeat == nil {
			m.startHeartbeat(ctx)
		}
		if err := m.heartbeat.Confirm(ctx); err != nil {
			return err
		}
	}
	var stagingErr error
	deleteStaging := m.plan.Cloud.Capabilities(cloud.Cluster{Name: m.reservations.StagedFor, Project: lease.Name}).DeleteStaging
	if m.reservations.Staging != "" && deleteStaging != nil {
		stagingErr = deleteStaging(ctx, m.reservations.Staging)
	}
	if lease.Name != "" {
		m.heartbeat.Stop()
		if err := cmp.Or(m.heartbeat.Err(), context.Cause(ctx)); err != nil {
			return errors.Join(stagingErr, err)
		}
		m.heartbeat = nil
		if err := lease.Release(ctx); err != nil {
			klog.Warningf("Boskos' reaper will take the project back: %s", step.OneLine(err.Error()))
		}
	}
	// Boskos' janitor deletes no bucket. One that is left expires, and a later run in the project deletes it.
	m.reservations = record.Reservations{}
	return errors.Join(stagingErr, m.save())
}
