package tester

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANewRoleIsNoWorkerAndBlocksNoTest(t *testing.T) {
	const prefix = "node-role.kubernetes.io/"
	var nodes []corev1.Node
	for _, role := range []string{"control-plane", "etcd", "etcd", "not-invented-yet", "node"} {
		nodes = append(nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{prefix + role: ""}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: prefix + role}, {Key: corev1.TaintNodeNotReady}}},
		})
	}
	var f facts
	f.addNodes(nodes)
	args := argsOf(t, f, false)
	taints := prefix + "master," + prefix + "api-server," + prefix + "control-plane," + prefix + "etcd," + prefix + "not-invented-yet"
	if !slices.Contains(args, "--num-nodes=1") || !slices.Contains(args, "--non-blocking-taints="+taints) {
		t.Errorf("got %q", args)
	}
}
