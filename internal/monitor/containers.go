package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// vital starts the names of the containers and Deployments that tests of any subject depend on.
var vital = []string{
	"kube-apiserver", "etcd", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns", "kubedns", "kube-dns", "node-cache",
	"cilium-agent", "calico-node", "calico-typha", "aws-node", "kube-flannel", "kube-router", "kindnet",
}

// sidekicks have such names too.
var sidekicks = []string{"kube-apiserver-healthcheck", "coredns-autoscaler", "kube-dns-autoscaler", "aws-node-termination-handler"}

func isVital(name string) bool {
	return !slices.Contains(sidekicks, name) && slices.ContainsFunc(vital, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// A pod is the little that the monitor keeps of a Pod, since a large cluster has several for each node.
type pod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	node string
	// exits has the last exit of each container that the kubelet has restarted, or is waiting to.
	exits []exit
}

// DeepCopyObject implements runtime.Object. Nothing changes a pod.
func (p *pod) DeepCopyObject() runtime.Object { return new(*p) }

type exit struct {
	container, reason string
	at                time.Time
	// isOver is set if the container is ready again.
	isOver bool
}

func slimPod(whole *corev1.Pod) runtime.Object {
	p := &pod{node: whole.Spec.NodeName}
	p.Namespace, p.Name, p.UID, p.ResourceVersion = whole.Namespace, whole.Name, whole.UID, whole.ResourceVersion
	if whole.DeletionTimestamp != nil { // The kubelet makes up an exit for a container that it has removed.
		return p
	}
	hasEnded := whole.Status.Phase == corev1.PodSucceeded || whole.Status.Phase == corev1.PodFailed
	for _, status := range slices.Concat(whole.Status.InitContainerStatuses, whole.Status.ContainerStatuses) {
		last := status.LastTerminationState.Terminated
		if last == nil {
			continue
		}
		reason := fmt.Sprintf("exit code %d", last.ExitCode)
		if last.Reason != "" && last.Reason != "Error" && last.Reason != "Completed" {
			reason = last.Reason + ", " + reason
		}
		p.exits = append(p.exits, exit{container: status.Name, reason: reason, at: last.FinishedAt.Time, isOver: status.Ready || hasEnded})
	}
	return p
}

type containerID struct {
	pod  types.UID
	name string
}

// containers has the last exit of each container, as of the last look. It is nil before the first.
type containers map[containerID]exit

// restarting returns the containers that have exited since the last look, or have not been ready since an exit. The first
// look passes over the restarts of a cluster's boot.
func (c *containers) restarting(pods []*pod, known nodes) []timeline.Interval {
	var wrong []timeline.Interval
	earlier, present := *c, containers{}
	for _, p := range pods {
		for _, e := range p.exits {
			id := containerID{p.UID, e.container}
			before, wasSeen := earlier[id]
			isSame := wasSeen && before.at.Equal(e.at)
			// A container that stops being ready long after its restart has another trouble.
			e.isOver = e.isOver || isSame && before.isOver
			present[id] = e
			if e.isOver && (isSame || earlier == nil) {
				continue
			}
			// All nodes use a DNS server, and only its own node a proxy or a network agent.
			isLocal := known.isMinor(p.node) && !strings.Contains(e.container, "dns")
			wrong = append(wrong, timeline.Interval{
				Kind: timeline.Restart, Subject: p.Namespace + "/" + p.Name, Container: e.container, Reason: e.reason, Start: e.at,
				Minor: !isVital(e.container) || isLocal,
			})
		}
	}
	*c = present
	return wrong
}
