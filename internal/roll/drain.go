package roll

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// shown bounds the objects in one message, for clusters of thousands of nodes.
const shown = 5

// A blockedPod is one that a drain cannot evict.
type blockedPod struct{ node, pod, budget string }

func (b blockedPod) String() string {
	return fmt.Sprintf("the drain of node %s cannot evict pod %s, because PodDisruptionBudget %s allows no disruption", b.node, b.pod, b.budget)
}

func (b blockedPod) cause() failure.Cause {
	return failure.Cause{Rule: failure.DrainBlocked, Key: b.budget, Subject: b.pod, Detail: b.node}
}

func fullName(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }

// ExhaustedBudgets returns NAMESPACE/NAME of each PodDisruptionBudget that has pods and allows no disruption.
func ExhaustedBudgets(ctx context.Context, client kubernetes.Interface) (names []string, err error) {
	budgets, err := listExhausted(ctx, client)
	for _, budget := range budgets {
		names = append(names, fullName(&budget))
	}
	return names, err
}

func listExhausted(ctx context.Context, client kubernetes.Interface) ([]policyv1.PodDisruptionBudget, error) {
	list, err := client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the PodDisruptionBudgets: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(b policyv1.PodDisruptionBudget) bool {
		// A budget with a whole number in minAvailable expects no pods that lack a controller, and still guards them.
		return b.Status.DisruptionsAllowed > 0 || b.Status.ExpectedPods+b.Status.CurrentHealthy == 0
	}), nil
}

// findBlocked returns the first few pods that a budget keeps on a node that kops has cordoned.
func findBlocked(ctx context.Context, client kubernetes.Interface, nodes []corev1.Node) (blocked []blockedPod, err error) {
	// kops excludes a node from load balancers as it cordons it, and does not mark one that was cordoned before.
	draining := slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		return !node.Spec.Unschedulable || !excluded && !isMarked(node)
	})
	if len(draining) == 0 {
		return nil, nil
	}
	budgets, err := listExhausted(ctx, client)
	if len(budgets) == 0 {
		return nil, err
	}
	for _, node := range draining {
		pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "spec.nodeName=" + node.Name})
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
		}
		for _, pod := range pods.Items {
			if i := slices.IndexFunc(budgets, func(b policyv1.PodDisruptionBudget) bool { return guards(b, pod) }); i >= 0 {
				blocked = append(blocked, blockedPod{node.Name, fullName(&pod), fullName(&budgets[i])})
			}
		}
		if len(blocked) >= shown {
			return blocked[:shown], nil
		}
	}
	return blocked, nil
}

// guards reports whether a budget stands between a pod and a drain. A drain passes over static pods and those
// of DaemonSets, and the API server evicts a pod that is not running without asking its budget.
func guards(budget policyv1.PodDisruptionBudget, pod corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	controller := metav1.GetControllerOf(&pod)
	if static || controller != nil && controller.Kind == "DaemonSet" || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}
