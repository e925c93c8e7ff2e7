package lease

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/klog/v2"
)

// ErrReleased means that the run has released the cluster's project.
var ErrReleased = errors.New("the run has given it back to Boskos, whose janitor deletes what is left in it")

// IgnoreReleased drops ErrReleased, for a verb that has nothing to do once the project is released.
func IgnoreReleased(err error) error {
	if !errors.Is(err, ErrReleased) {
		return err
	}
	klog.Infof("there is nothing to do in %v", err)
	return nil
}

// Guard runs verb if check allows it, and stops it if the lease of its project ends.
func (m *Manager) Guard(ctx context.Context, check, verb func(context.Context) error) error {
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

func (m *Manager) setStopVerb(stop context.CancelCauseFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopVerb = stop
}

// clusterProject is the project that the cluster is in, or "".
func (m *Manager) clusterProject() string { return cmp.Or(m.run.Record().Project, m.run.Project()) }

// renews reports whether this invocation renews the lease of project.
func (m *Manager) renews(project string) bool {
	return m.heartbeat != nil && m.reservations.Lease.Name == project
}

// Confirm renews the lease now, if the cluster is in the leased project.
func (m *Manager) Confirm(ctx context.Context) error {
	if !m.renews(m.clusterProject()) {
		return nil
	}
	return m.heartbeat.Confirm(ctx)
}

// CheckClusterProject fails if the cluster is in a leased project whose lease the run does not hold. mayExist
// is false if this invocation's Up ended before it created anything.
func (m *Manager) CheckClusterProject(ctx context.Context, mayExist bool) error {
	switch project := m.clusterProject(); {
	case m.renews(project):
		return m.heartbeat.Confirm(ctx)
	case !m.plan.Traits.HasProjects || !mayExist:
		return nil
	case project != "":
		return m.history.checkUsable(project)
	}
	// Without a record, the user's state store could still point kops at any project that was once leased.
	for project, state := range m.history.all() {
		if state == held {
			return m.history.checkUsable(project)
		}
	}
	return nil
}

// CheckGivenProject is for Build and Up. A script may pass them the project that the run has leased,
// and the run must then still hold the lease. Any other project that the user names is accepted.
func (m *Manager) CheckGivenProject(ctx context.Context) error {
	p, project := m.plan, m.plan.GivenProject
	switch {
	case !p.Traits.HasProjects || project == "":
		return nil
	case m.renews(project):
		return m.heartbeat.Confirm(ctx)
	case m.history.all()[project] == held && p.Key.Build != "" && m.earlierKey == p.Key:
		return m.history.checkUsable(project)
	}
	return m.history.set(project, notLeased)
}
