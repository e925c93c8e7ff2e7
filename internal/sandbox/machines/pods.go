package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines/bootlog"
)

// relapseAfter is how long a cluster is healthy before the pod-relapse fault triggers.
const relapseAfter = 3 * time.Second

// restartTime is how long an add-on's pod takes to start after an eviction. A creation time counts in whole seconds,
// so its Deployment is short of a replica for at least one.
const restartTime = 2 * time.Second

// cached lets the API server answer a list from memory.
var cached = metav1.ListOptions{ResourceVersion: "0"}

var staticPods = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// syncPods acts as scheduler and kubelets. It reports whether all the system's pods run.
func (c *cluster) syncPods(ctx context.Context, nodes []node) (bool, error) {
	pods, err := c.client.CoreV1().Pods("").List(ctx, cached)
	if err != nil {
		return false, fmt.Errorf("listing pods: %w", err)
	}
	var errs []error
	want := len(nodes) + len(c.deployments())
	for _, m := range nodes {
		if !m.isControlPlane() {
			continue
		}
		want += len(staticPods) + len(c.controllers())
		for _, app := range staticPods {
			pod := c.staticPod(app)
			pod.Name, pod.Spec.NodeName = app+"-"+m.ID, m.ID
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, m.ID)
			if !slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return p.Name == pod.Name }) {
				errs = append(errs, create(ctx, c.client.CoreV1().Pods(metav1.NamespaceSystem), pod))
			}
		}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		running, err := c.syncPod(ctx, pod, nodes)
		errs = append(errs, err)
		if running && pod.Namespace == metav1.NamespaceSystem {
			want--
		}
	}
	c.publishProgress(pods.Items)
	return want <= 0, errors.Join(errs...)
}

func (c *cluster) syncPod(ctx context.Context, pod *corev1.Pod, nodes []node) (running bool, err error) {
	api := c.client.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" {
		if node := schedule(pod, nodes); node != "" {
			err = api.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: node}}, metav1.CreateOptions{})
		}
		return false, err
	}
	host := slices.IndexFunc(nodes, func(n node) bool { return n.ID == pod.Spec.NodeName })
	// On GCE a replacement has its predecessor's name, but here not its address.
	if pod.DeletionTimestamp != nil || host < 0 || pod.Status.HostIP != "" && pod.Status.HostIP != nodes[host].address {
		return false, api.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	waiting := c.waitingFor(pod)
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 {
		if old := statuses[0].State.Waiting; old == waiting || old != nil && waiting != nil && *old == *waiting {
			return waiting == nil, nil
		}
	}
	pod.Status = podStatus(pod, nodes[host].address, waiting)
	_, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return waiting == nil, err
}

// schedule honours a DaemonSet's choice of node. Other pods go to the first node that is not cordoned and whose taints
// they tolerate, on the control plane if they select it. A node that kops has tainted for replacement comes last.
func schedule(pod *corev1.Pod, nodes []node) string {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) > 0 && len(term.MatchFields[0].Values) > 0 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	var reluctant string
	_, needsControlPlane := pod.Spec.NodeSelector[controlPlaneLabel]
	for _, n := range nodes {
		switch {
		case needsControlPlane && !n.isControlPlane():
		case n.spec.Unschedulable || repels(n, pod, corev1.TaintEffectNoSchedule):
		case repels(n, pod, corev1.TaintEffectPreferNoSchedule):
			reluctant = cmp.Or(reluctant, n.ID)
		default:
			return n.ID
		}
	}
	return reluctant
}

// repels reports whether the node has a taint with this effect that the pod does not tolerate.
func repels(n node, pod *corev1.Pod, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(n.spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == effect && !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	})
}

// waitingFor returns why the pod's containers do not run, or nil if they do.
func (c *cluster) waitingFor(pod *corev1.Pod) *corev1.ContainerStateWaiting {
	app, faults := pod.Labels["k8s-app"], c.fleet.Faults
	relapseDue := !c.healthyAt.IsZero() && time.Since(c.healthyAt) >= relapseAfter
	created := pod.CreationTimestamp.Time
	restarting := slices.Contains(c.deployments(), app) && !c.healthyAt.IsZero() && created.After(c.healthyAt) && time.Since(created) < restartTime
	crashLoop := &corev1.ContainerStateWaiting{Reason: bootlog.CrashLoop, Message: "back-off 10s restarting failed container"}
	switch {
	case app == bootlog.CNI && faults.Trigger(fault.CNICrashes):
		return crashLoop
	case restarting, (app == bootlog.CNI || app == "coredns") && !c.due(c.fleet.Timeline.Healthy), app == "coredns" && faults.Has(fault.CNICrashes):
		return &corev1.ContainerStateWaiting{Reason: bootlog.Creating}
	case app != "coredns":
		return nil
	case faults.Trigger(fault.PodImagePull):
		return &corev1.ContainerStateWaiting{Reason: bootlog.ImageMissing, Message: fmt.Sprintf("Back-off pulling image %q", pod.Spec.Containers[0].Image)}
	case faults.Trigger(fault.PodCrashLoop), relapseDue && faults.Trigger(fault.PodRelapse):
		return crashLoop
	}
	return nil
}

func podStatus(pod *corev1.Pod, address string, waiting *corev1.ContainerStateWaiting) corev1.PodStatus {
	now := metav1.Now()
	status := corev1.PodStatus{Phase: corev1.PodRunning, HostIP: address, PodIP: address, StartTime: &now, QOSClass: pod.Status.QOSClass}
	ready, state := corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	var restarts int32
	var last corev1.ContainerState
	if waiting != nil {
		ready, state = corev1.ConditionFalse, corev1.ContainerState{Waiting: waiting}
		if waiting.Reason == bootlog.CrashLoop {
			restarts, last.Terminated = 3, &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: now, FinishedAt: now}
		} else {
			status.Phase = corev1.PodPending
		}
	}
	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: now}}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: waiting == nil, State: state, RestartCount: restarts, LastTerminationState: last,
		})
	}
	return status
}
