// Package roll follows kops' rolling update through the Kubernetes API, and checks its result.
package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

const (
	groupLabel = "kops.k8s.io/instancegroup"
	// kops puts updateTaint on the old nodes of a group when it starts to roll that group.
	updateTaint = "kops.k8s.io/scheduled-for-update"

	requestLimit = 30 * time.Second
	// nodesPerSecond bounds the load that listing the nodes puts on the API server.
	nodesPerSecond = 200
)

// A Watcher knows how far a rolling update has come, and what it is waiting for.
type Watcher struct {
	api kube.API
	// version is what the new kubelets report.
	version string
	// old are the nodes that the roll is known to replace.
	old map[types.UID]bool
	// controlPlanes is their number when the API server first answered.
	answered      bool
	controlPlanes int

	mu    sync.Mutex
	state state
	// advanced is when the roll last replaced a machine, or turned to another group.
	advanced time.Time
}

// A state is what one look at the cluster shows.
type state struct {
	group            string
	remaining, total int
	// controlPlaneShort is set while fewer control-plane nodes are ready than the cluster had.
	controlPlaneShort bool
	// workersOnly is set once no control-plane node is left to replace.
	workersOnly bool
	reached     kube.Route
	blocked     []blockedPod
}

// NewWatcher returns a watcher of a roll to a version of Kubernetes, which may be the cluster's present one.
// outdated are nodes that the roll should replace even if they have that version.
func NewWatcher(api kube.API, version string, outdated map[types.UID]bool) *Watcher {
	w := &Watcher{api: api, version: version, old: map[types.UID]bool{}, advanced: time.Now()}
	maps.Copy(w.old, outdated)
	return w
}

// Run reports the roll's progress to the step that is running, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		w.look(ctx)
		step.Progress(ctx, w.String())
		_ = poll.Sleep(ctx, time.Duration(1+w.current().total/nodesPerSecond)*time.Second) // The loop checks ctx.
	}
}

func (w *Watcher) current() state {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

func (w *Watcher) look(ctx context.Context) {
	before := w.current()
	next := before
	next.blocked = nil
	reached, _ := w.api.Try(ctx, requestLimit, func(ctx context.Context, client kubernetes.Interface) error {
		nodes, err := listNodes(ctx, client)
		if err != nil {
			return err
		}
		next = w.count(nodes, before.group)
		next.blocked, err = findBlocked(ctx, client, nodes)
		if err != nil {
			next.blocked = before.blocked
		}
		return nil
	})
	next.reached = reached
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state = next
	if next.remaining != before.remaining || next.group != before.group {
		w.advanced = time.Now()
	}
}

// listNodes reads from the API server's cache.
func listNodes(ctx context.Context, client kubernetes.Interface) ([]corev1.Node, error) {
	ctx, cancel := poll.Within(ctx, requestLimit)
	defer cancel()
	list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	return list.Items, nil
}

// count keeps the last group while no node is marked, which is so while kops waits for that group's last machine.
func (w *Watcher) count(nodes []corev1.Node, lastGroup string) state {
	s := state{group: lastGroup, workersOnly: true}
	var marked, markedControlPlane []string
	var controlPlanes, readyControlPlanes int
	for _, node := range nodes {
		// A new machine that starts with the old kubelet is not one that kops will replace.
		if isMarked(node) || !w.answered && !release.SameVersion(node.Status.NodeInfo.KubeletVersion, w.version) {
			w.old[node.UID] = true
		}
		if w.old[node.UID] {
			s.remaining++
			s.workersOnly = s.workersOnly && !isControlPlane(node)
		}
		if group := cmp.Or(node.Labels[groupLabel], "a group"); isMarked(node) && isControlPlane(node) {
			markedControlPlane = append(markedControlPlane, group)
		} else if isMarked(node) {
			marked = append(marked, group)
		}
		if isControlPlane(node) {
			controlPlanes++
			if isReady(node) {
				readyControlPlanes++
			}
		}
	}
	if len(markedControlPlane) > 0 { // Workers may keep their taint from an earlier roll, and kops takes them last.
		marked = markedControlPlane
	}
	if len(marked) > 0 && !slices.Contains(marked, lastGroup) {
		s.group = slices.Min(marked)
	}
	if !w.answered {
		w.answered, w.controlPlanes = true, controlPlanes
	}
	s.total, s.controlPlaneShort = len(w.old), readyControlPlanes < w.controlPlanes
	return s
}

// isControlPlane also holds for a node that runs only a part of the control plane, such as etcd.
func isControlPlane(node corev1.Node) bool { return !kube.IsWorker(kube.NodeRole(&node)) }

func isMarked(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == updateTaint })
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// String says which group is rolling, how many machines remain, and what holds the roll up.
func (w *Watcher) String() string {
	s := w.current()
	parts := []string{"no group is rolling yet"}
	if s.group != "" {
		parts[0] = "rolling " + s.group
	}
	if s.total > 0 {
		parts = append(parts, fmt.Sprintf("old machines left: %d of %d", s.remaining, s.total))
	}
	switch s.reached {
	case kube.NotAtAll:
		parts = append(parts, "the API server does not answer")
	case kube.ByDetour:
		parts = append(parts, staleAnswer)
	}
	for _, pod := range s.blocked {
		parts = append(parts, pod.String())
	}
	return strings.Join(parts, "; ")
}

// Stalled is how long ago the roll last replaced a machine or turned to another group.
func (w *Watcher) Stalled() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.advanced)
}

// IsBlocked reports whether a budget keeps a pod on a node that is being drained.
func (w *Watcher) IsBlocked(node string) bool {
	return slices.ContainsFunc(w.current().blocked, func(pod blockedPod) bool { return pod.node == node })
}

// BlockedDrain returns an error that names each pod that a drain is waiting for, or nil.
func (w *Watcher) BlockedDrain() error {
	var errs []error
	for _, pod := range w.current().blocked {
		errs = append(errs, failure.Wrap(errors.New(pod.String()), pod.cause()))
	}
	return errors.Join(errs...)
}

// MissingControlPlane returns an error if a control-plane machine has gone and its replacement is not serving, or nil.
func (w *Watcher) MissingControlPlane() error {
	s := w.current()
	cause := failure.Cause{Rule: failure.NewControlPlaneDown, Key: w.version}
	switch {
	case s.reached == kube.NotAtAll && s.total > 0 && (!s.workersOnly || s.controlPlaneShort):
		return cause.Errorf("the new control plane of %s has not started: the API server does not answer", w.version)
	case s.controlPlaneShort:
		return cause.Errorf("the new control plane of %s has not started: fewer of its nodes are ready than before the upgrade", w.version)
	}
	return nil
}

const staleAnswer = "the API server answers at its new address, but your resolver still holds the old one"

// StaleResolver returns an error if only a cached DNS answer keeps kops from reaching the API server, or nil.
func (w *Watcher) StaleResolver() error {
	if w.current().reached != kube.ByDetour {
		return nil
	}
	return failure.Cause{Rule: failure.DNSStaleResolver, Key: "the API server's name"}.Errorf(staleAnswer)
}
