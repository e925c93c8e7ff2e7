package kube

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Some of kops' roles. It has others, and a newer kops may add more.
const (
	ControlPlane = "control-plane"
	Worker       = "node"
	Bastion      = "bastion"
)

// RolePrefix starts a node's role labels, and the taints that keep ordinary pods off it.
const RolePrefix = "node-role.kubernetes.io/"

// IsWorker reports whether a machine with this role runs ordinary pods. One with an unknown role does not.
// One without any does, since kops labels a node only after it has joined.
func IsWorker(role string) bool { return role == Worker || role == "" }

// NodeRole returns a node's role, or "".
func NodeRole(node *corev1.Node) string { return RoleIn(node.Labels, RolePrefix) }

// RoleIn returns the role of a machine that has a label or a tag PREFIX+ROLE for each of its roles, or "".
func RoleIn(labels map[string]string, prefix string) string {
	var roles []string
	for key := range labels {
		role, found := strings.CutPrefix(key, prefix)
		if found {
			roles = append(roles, role)
		}
	}
	return MainRole(roles)
}

// MainRole returns the one of a machine's roles that counts, or "". A worker may also have roles that a person chose.
func MainRole(roles []string) string {
	switch {
	case slices.Contains(roles, ControlPlane), slices.Contains(roles, "master"):
		return ControlPlane
	case slices.Contains(roles, Worker), slices.Contains(roles, "worker"):
		return Worker
	}
	return cmp.Or(slices.Sorted(slices.Values(roles))...)
}
