package kube

import (
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// MachineID is the cloud's name for a node's machine.
func MachineID(node *corev1.Node) string {
	if node.Spec.ProviderID == "" {
		return node.Name
	}
	return path.Base(node.Spec.ProviderID)
}

// NotReady says why a node is not ready, or returns "". Like kops, it also requires the node's network to be up.
func NotReady(node *corev1.Node) string {
	reason := "it has reported nothing"
	for _, c := range node.Status.Conditions {
		switch {
		case c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue,
			c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue:
			return fmt.Sprintf("%s=%s, %s", c.Type, c.Status, strings.TrimSuffix(c.Reason+": "+c.Message, ": "))
		case c.Type == corev1.NodeReady:
			reason = ""
		}
	}
	return reason
}
