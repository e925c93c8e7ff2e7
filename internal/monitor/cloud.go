package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// A whole account shares the cloud's rate limits. So the monitor asks only after a trouble, or if there are Spot machines.
const (
	// askPause is the pause just after a trouble. It grows with the time since then, up to askFor.
	askPause, askFor = 2 * time.Second, 3 * time.Minute
	// noticePause leaves most of the two minutes that EC2 gives before it reclaims a machine.
	noticePause = 20 * time.Second
	askLimit    = 30 * time.Second
)

// A Stop is the cloud's word that a machine has stopped, or is about to.
type Stop struct {
	// Machine is the last element of its node's provider ID.
	Machine, Reason string
	// Reclaimed is set if the cloud itself decided that.
	Reclaimed bool
	// At is zero on a cloud that gives no other machine the same name.
	At time.Time
}

// Stops lists the recent stops of a cluster's machines in these zones. It may list other machines' too, and return some with an error.
type Stops func(ctx context.Context, zones []string) ([]Stop, error)

func (n *node) stopInterval(minor bool) timeline.Interval {
	i := timeline.Interval{Kind: timeline.MachineStopped, Subject: n.name, Reason: n.stop.Reason, ControlPlane: !n.worker, Minor: minor}
	if n.stop.Reclaimed {
		i.Kind = timeline.MachineReclaimed
	}
	if !n.isReady || !n.left.IsZero() {
		i.Start = n.troubled
	}
	return i
}

func (m *Monitor) noteTrouble(at time.Time) {
	if !m.tracker.inUpgrade {
		m.troubled = at
	}
}

// isAskDue reports whether the cloud, last asked at that time, may have news.
func (m *Monitor) isAskDue(asked, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	sinceTrouble, sinceAsked := now.Sub(m.troubled), now.Sub(asked)
	if sinceTrouble < askFor && sinceAsked >= max(askPause, sinceTrouble/2) {
		return true
	}
	if sinceAsked < noticePause {
		return false
	}
	for _, n := range m.nodes {
		if n.spot {
			return true
		}
	}
	return false
}

func (m *Monitor) zoneNames() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.zones))
}

func (m *Monitor) keepAskingCloud(ctx context.Context) {
	var asked time.Time
	var warn sync.Once
	for poll.Sleep(ctx, tick/4) == nil {
		if !m.isAskDue(asked, time.Now()) {
			continue
		}
		asking, cancel := poll.Within(ctx, askLimit)
		stops, err := m.config.Stops(asking, m.zoneNames())
		cancel()
		asked = time.Now()
		m.takeStops(stops)
		if err != nil && ctx.Err() == nil {
			warn.Do(func() { klog.Warningf("the timeline may lack why a machine stopped: %s", step.OneLine(err.Error())) })
		}
	}
}

// takeStops gives each stop to its node, once. The next look records it, unless the node has left.
func (m *Monitor) takeStops(stops []Stop) {
	m.mu.Lock()
	defer m.mu.Unlock()
	news := map[string][]Stop{}
	for _, stop := range stops {
		if !m.taken[stop] {
			news[stop.Machine] = append(news[stop.Machine], stop)
		}
	}
	take := func(n *node) bool {
		for _, stop := range news[n.machine] {
			if m.taken[stop] || !stop.At.IsZero() && stop.At.Before(n.readySince) {
				continue
			}
			m.taken[stop] = true
			if n.stop == nil || stop.Reclaimed && !n.stop.Reclaimed {
				n.stop, n.told = &stop, n.seen
			}
		}
		return n.stop != nil
	}
	// A replacement may have the name of a machine that has left.
	m.departed = slices.DeleteFunc(m.departed, func(n *node) bool {
		if !take(n) {
			return time.Since(n.left) > askFor
		}
		m.tracker.add(n.stopInterval(len(m.nodes) > smallCluster && n.worker), n.left)
		return true
	})
	for _, n := range m.nodes {
		take(n)
	}
}

// takeStopsUnseen records the stops while the Nodes cannot be read, as when the machine was the API server's.
func (m *Monitor) takeStopsUnseen(at time.Time) {
	outage, _ := m.tracker.ongoing(key{kind: timeline.APIDown}, at)
	var stops []timeline.Interval
	for _, n := range m.nodes {
		if n.stop == nil {
			continue
		}
		i := n.stopInterval(m.nodes.isMinor(n.name))
		if !n.worker && n.isReady {
			i.Start = outage.Start
		}
		stops = append(stops, i)
	}
	m.tracker.observe(at, stops, timeline.MachineReclaimed, timeline.MachineStopped)
}
