package ready

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

func isCritical(pod *corev1.Pod) bool {
	return pod.Spec.PriorityClassName == "system-node-critical" || pod.Spec.PriorityClassName == "system-cluster-critical"
}

func (c *checker) checkWorkloads(ctx context.Context) error {
	v, err := c.current(ctx)
	if err != nil {
		return err
	}
	var problems []problem
	pods := v.pods.all()
	for _, pod := range pods {
		if trouble := kube.PodTrouble(pod); trouble != "" && isCritical(pod) {
			problems = append(problems, problem{v.workerNamed(pod.Spec.NodeName), fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, trouble)})
		}
	}
	problems = sorted(c.excuses.apply(Workloads, problems))

	excused := c.excuses.excused()
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return len(excused) == 0 || pod.Namespace != metav1.NamespaceSystem || !excused[v.workerNamed(pod.Spec.NodeName)]
	})
	var unfinished []problem
	for _, r := range v.rollouts() {
		if text := r.trouble(pods); text != "" {
			unfinished = append(unfinished, problem{text: text})
		}
	}
	return waitingOn("workloads", append(problems, sorted(unfinished)...))
}

type rollout struct {
	title              string
	selector           *metav1.LabelSelector
	unseen             bool
	want, ready, fresh int32
}

func (v *view) rollouts() []rollout {
	var all []rollout
	for _, d := range v.deployments.all() {
		all = append(all, rollout{"Deployment " + d.Name, d.Spec.Selector, d.Status.ObservedGeneration < d.Generation,
			ptr.Deref(d.Spec.Replicas, 1), d.Status.AvailableReplicas, d.Status.UpdatedReplicas})
	}
	for _, d := range v.daemonSets.all() {
		r := rollout{"DaemonSet " + d.Name, d.Spec.Selector, d.Status.ObservedGeneration < d.Generation,
			d.Status.DesiredNumberScheduled, d.Status.NumberAvailable, d.Status.UpdatedNumberScheduled}
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType { // kops rolls these with the nodes.
			r.fresh = r.want
		}
		all = append(all, r)
	}
	for _, s := range v.statefulSets.all() {
		want := ptr.Deref(s.Spec.Replicas, 1)
		all = append(all, rollout{"StatefulSet " + s.Name, s.Spec.Selector, s.Status.ObservedGeneration < s.Generation, want, s.Status.ReadyReplicas, want})
	}
	return all
}

// trouble allows for the roll-out's own pods among excused.
func (r rollout) trouble(excused []*corev1.Pod) string {
	if r.unseen {
		return r.title + " has not been seen by its controller"
	}
	done := min(r.ready, r.fresh)
	missing := r.want - done
	if selector, err := metav1.LabelSelectorAsSelector(r.selector); err == nil && missing > 0 {
		for _, pod := range excused {
			if selector.Matches(labels.Set(pod.Labels)) {
				missing--
			}
		}
	}
	if missing <= 0 {
		return ""
	}
	return fmt.Sprintf("%s has %d of %d pods ready", r.title, done, r.want)
}
