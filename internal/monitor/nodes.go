package monitor

import (
	"maps"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// smallCluster is the most nodes of which each is likely to run a part of most tests, sooner or later.
const smallCluster = 50

// A node is one that has been ready, and has a machine. Tests also create Nodes that have none.
type node struct {
	uid           types.UID
	name, machine string
	worker, spot  bool
	isReady       bool
	// troubled is when it last stopped being ready or left, and left is when it did that. They may be zero.
	troubled, left time.Time
	// readySince is when it was first seen, or last recovered. An earlier stop is over, or was another machine's.
	readySince, seen time.Time
	// stop is what the cloud has said of its machine, until the node is ready again, and told is when it did.
	stop *Stop
	told time.Time
}

// nodes are keyed by name.
type nodes map[string]*node

// isMinor reports whether the named node is only one worker of many.
func (known nodes) isMinor(name string) bool {
	n := known[name]
	return len(known) > smallCluster && (n == nil || n.worker)
}

// raiseIfMany takes back the mark of a minor trouble if so many nodes have one that it is like one node of a small cluster.
func (known nodes) raiseIfMany(wrong []timeline.Interval) {
	if len(wrong)*smallCluster < len(known) {
		return
	}
	for i := range wrong {
		wrong[i].Minor = false
	}
}

func (m *Monitor) takeNodes(at time.Time, all []*corev1.Node) {
	var wrong []timeline.Interval
	wasReady := m.config.AllWereReady && len(m.nodes) == 0
	for _, object := range all {
		n := m.nodes[object.Name]
		if n != nil && n.uid != object.UID {
			continue // The old one must leave first.
		}
		reason := kube.NotReady(object)
		if n == nil {
			if reason != "" && !wasReady || object.Spec.ProviderID == "" {
				continue
			}
			n = &node{uid: object.UID, name: object.Name, machine: kube.MachineID(object), isReady: true, readySince: at}
			m.nodes[n.name] = n
			m.zones[path.Base(path.Dir(object.Spec.ProviderID))] = true
		}
		n.seen, n.worker, n.spot = at, kube.IsWorker(kube.NodeRole(object)), isSpot(object)
		wrong = m.appendTroubles(wrong, n, object, reason, at)
	}
	maps.DeleteFunc(m.nodes, func(_ string, n *node) bool {
		hasLeft := !n.seen.Equal(at)
		if hasLeft {
			m.takeDeparture(n, at)
		}
		return hasLeft
	})
	m.nodes.raiseIfMany(wrong)
	m.tracker.observe(at, wrong, timeline.NodeNotReady, timeline.NodePressure, timeline.MachineReclaimed, timeline.MachineStopped)
}

// appendTroubles adds what is wrong with a node. reason is why it is not ready, or "".
func (m *Monitor) appendTroubles(wrong []timeline.Interval, n *node, object *corev1.Node, reason string, at time.Time) []timeline.Interval {
	wasReady := n.isReady
	n.isReady = reason == ""
	switch {
	case wasReady && !n.isReady:
		n.troubled = silentSince(object, at)
		m.noteTrouble(at)
	case !wasReady && n.isReady:
		n.stop, n.readySince = nil, at
	case n.isReady && at.Sub(n.told) > askFor: // A machine can be back before Kubernetes notices.
		n.stop = nil
	}
	minor := m.nodes.isMinor(n.name)
	if !n.isReady {
		wrong = append(wrong, timeline.Interval{Kind: timeline.NodeNotReady, Subject: n.name, Reason: reason, Start: n.troubled, Minor: minor})
	}
	if pressures := pressuresOn(object); pressures != "" {
		wrong = append(wrong, timeline.Interval{Kind: timeline.NodePressure, Subject: n.name, Reason: pressures, Minor: minor})
	}
	if n.stop != nil {
		wrong = append(wrong, n.stopInterval(minor))
	}
	return wrong
}

func (m *Monitor) takeDeparture(n *node, at time.Time) {
	n.left = at
	if n.isReady {
		n.troubled = at
	}
	m.tracker.add(timeline.Interval{Kind: timeline.NodeLeft, Subject: n.name, Minor: m.nodes.isMinor(n.name)}, at)
	if n.stop == nil && !m.tracker.inUpgrade {
		m.departed = append(m.departed, n)
		m.noteTrouble(at)
	}
}

// silentSince dates back a node whose kubelet has stopped reporting. Its pods have been failing since then.
func silentSince(object *corev1.Node, noticed time.Time) time.Time {
	for _, c := range object.Status.Conditions {
		if c.Type != corev1.NodeReady || c.Status != corev1.ConditionUnknown {
			continue
		}
		// Both times are the cluster's, so this machine's clock plays no part.
		sinceReport := c.LastTransitionTime.Sub(c.LastHeartbeatTime.Time)
		return noticed.Add(-min(max(sinceReport, 0), timeline.NodeGracePeriod))
	}
	return noticed
}

func pressuresOn(object *corev1.Node) string {
	var names []string
	for _, c := range object.Status.Conditions {
		if c.Status == corev1.ConditionTrue && strings.HasSuffix(string(c.Type), "Pressure") {
			names = append(names, string(c.Type))
		}
	}
	return strings.Join(names, ", ")
}

// isSpot goes by the labels of kops-controller and of Karpenter.
func isSpot(object *corev1.Node) bool {
	return object.Labels[kube.RolePrefix+"spot-worker"] != "" || object.Labels["karpenter.sh/capacity-type"] == "spot"
}
