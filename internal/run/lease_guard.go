package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
)

// Guard runs verb if check allows it, and stops it if the lease of its project ends.
func (m *Lease) Guard(ctx context.Context, check, verb func(context.Context) error) error {
	m.Resume(ctx) // A caller need not have called Init.
	guarded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	m.setStopVerb(stop)
	defer m.setStopVerb(nil)
	if err := check(guarded); err != nil {
		return err
	}
	err := verb(guarded)
	// A verb that was stopped has failed, even if its program exited 0.
	if cause := context.Cause(guarded); ctx.Err() == nil && cause != nil && !errors.Is(err, cause) {
		return errors.Join(cause, err)
	}
	return err
}

func (m *Lease) setStopVerb(stop context.CancelCauseFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopVerb = stop
}

// clusterProject is the project that the cluster is in, or "".
func (m *Lease) clusterProject() string { return cmp.Or(m.run.Record().Project, m.run.Project()) }

// Renews reports whether this invocation renews the lease of project.
func (m *Lease) Renews(project string) bool {
	return m.heartbeat != nil && m.reservations.Lease.Name == project
}

// Confirm renews the lease now, if the cluster is in the leased project.
func (m *Lease) Confirm(ctx context.Context) error {
	if !m.Renews(m.clusterProject()) {
		return nil
	}
	return m.heartbeat.Confirm(ctx)
}

// CheckClusterProject fails if the cluster is in a leased project whose lease the run does not hold.
func (m *Lease) CheckClusterProject(ctx context.Context) error {
	project := m.clusterProject()
	switch {
	case m.Renews(project):
		return m.heartbeat.Confirm(ctx)
	case m.run.Record().Leased:
		return notHeld(project)
	}
	return nil
}

// CheckGivenProject is for Build and Up. A script may pass them the project that the run has leased,
// and the run must then still hold the lease. Any other project that the user names is accepted.
func (m *Lease) CheckGivenProject(ctx context.Context) error {
	project, earlier := m.plan.GivenProject, m.selected
	isSameBuild := m.key.Build != "" && earlier.Key == m.key
	switch {
	case m.Renews(project):
		return m.heartbeat.Confirm(ctx)
	case isSameBuild && earlier.Leased && earlier.Project == project:
		return notHeld(project)
	}
	return nil
}

func notHeld(project string) error {
	return boskos.InProject(project, fmt.Errorf("%w: the cluster was made under a lease that this run has lost or given back", boskos.ErrLost))
}
