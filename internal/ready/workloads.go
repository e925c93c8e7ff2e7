package ready

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

// optionalWait is how long roll-outs that are not critical may delay Up.
const optionalWait = 30 * time.Second

func isCritical(pod corev1.PodSpec) bool {
	return pod.PriorityClassName == "system-node-critical" || pod.PriorityClassName == "system-cluster-critical"
}

// workloads is the gate for critical pods and the roll-outs in kube-system.
type workloads struct {
	*checker
	// optionalSince is when non-critical roll-outs first became the only problems.
	optionalSince time.Time
}

func workloadsGate(c *checker) gate {
	return gate{check: (&workloads{checker: c}).check, after: []string{API}, whileFailing: fromMemory, whilePassing: fromMemory}
}

// podRules give the rule for the reason why a container is waiting.
var podRules = map[string]failure.Rule{"ImagePullBackOff": failure.PodImagePull, "ErrImagePull": failure.PodImagePull, "CrashLoopBackOff": failure.PodCrashLoop}

func podCause(pod *corev1.Pod) failure.Cause {
	cause := failure.Cause{Rule: failure.PodPending, Subject: pod.Namespace + "/" + pod.Name}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && podRules[waiting.Reason] != "" {
			cause.Rule = podRules[waiting.Reason]
			break
		}
	}
	return cause
}

func (c *workloads) check(ctx context.Context) error {
	v, err := c.current(ctx)
	if err != nil {
		return err
	}
	var problems []problem
	pods := all(v.pods)
	for _, pod := range pods {
		if trouble := kube.PodTrouble(pod); trouble != "" && isCritical(pod.Spec) {
			problems = append(problems, problem{v.workerNamed(pod.Spec.NodeName), fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, trouble), podCause(pod)})
		}
	}
	problems = sorted(c.unreadyBudget.apply(Workloads, problems))

	tolerated := c.unreadyBudget.tolerated()
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return len(tolerated) == 0 || pod.Namespace != metav1.NamespaceSystem || !tolerated[v.workerNamed(pod.Spec.NodeName)]
	})
	var critical, optional []problem
	for _, r := range v.rollouts() {
		if text := r.trouble(pods); text != "" && r.critical {
			critical = append(critical, problem{text: text})
		} else if text != "" {
			optional = append(optional, problem{text: text + " (it is not critical)"})
		}
	}
	return c.answer(append(problems, sorted(critical)...), sorted(optional))
}

// answer turns optional problems into a warning after optionalWait, because kops does not wait for them.
func (c *workloads) answer(critical, optional []problem) error {
	if len(critical) > 0 || len(optional) == 0 {
		return waitingOn("workloads", critical)
	}
	if c.optionalSince.IsZero() {
		c.optionalSince = time.Now()
	}
	waiting, _ := errors.AsType[*Waiting](waitingOn("workloads", optional))
	waiting.optional = time.Since(c.optionalSince) >= c.optionalWait
	return waiting
}

type rollout struct {
	title              string
	selector           *metav1.LabelSelector
	critical, unseen   bool
	want, ready, fresh int32
}

func (v *view) rollouts() []rollout {
	var rollouts []rollout
	for _, d := range all(v.deployments) {
		rollouts = append(rollouts, rollout{"Deployment " + d.Name, d.Spec.Selector, isCritical(d.Spec.Template.Spec), d.Status.ObservedGeneration < d.Generation,
			ptr.Deref(d.Spec.Replicas, 1), d.Status.AvailableReplicas, d.Status.UpdatedReplicas})
	}
	for _, d := range all(v.daemonSets) {
		r := rollout{"DaemonSet " + d.Name, d.Spec.Selector, isCritical(d.Spec.Template.Spec), d.Status.ObservedGeneration < d.Generation,
			d.Status.DesiredNumberScheduled, d.Status.NumberAvailable, d.Status.UpdatedNumberScheduled}
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType { // kops rolls these with the nodes.
			r.fresh = r.want
		}
		rollouts = append(rollouts, r)
	}
	for _, s := range all(v.statefulSets) {
		want := ptr.Deref(s.Spec.Replicas, 1)
		rollouts = append(rollouts, rollout{"StatefulSet " + s.Name, s.Spec.Selector, isCritical(s.Spec.Template.Spec), s.Status.ObservedGeneration < s.Generation,
			want, s.Status.ReadyReplicas, want})
	}
	return rollouts
}

// trouble says why the roll-out is incomplete, or returns "". Its pods in tolerated do not count as missing.
func (r rollout) trouble(tolerated []*corev1.Pod) string {
	if r.unseen {
		return r.title + " has not been seen by its controller"
	}
	done := min(r.ready, r.fresh)
	missing := r.want - done
	if selector, err := metav1.LabelSelectorAsSelector(r.selector); err == nil && missing > 0 {
		for _, pod := range tolerated {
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
