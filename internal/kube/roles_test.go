package kube

import (
	"strings"
	"testing"
)

func TestRoles(t *testing.T) {
	for _, c := range []struct {
		roles, want string
		worker      bool
	}{
		{"", "", true},
		{"node", Worker, true},
		{"gpu node spot-worker", Worker, true},
		{"worker", Worker, true},
		{"master", ControlPlane, false},
		{"api-server control-plane node", ControlPlane, false},
		{"api-server", "api-server", false},
		{"scheduler kube-controller-manager", "kube-controller-manager", false},
		{"not-invented-yet", "not-invented-yet", false},
	} {
		labels := map[string]string{"kubernetes.io/os": "linux"}
		for role := range strings.FieldsSeq(c.roles) {
			labels[RolePrefix+role] = ""
		}
		got := RoleIn(labels, RolePrefix)
		if got != c.want || IsWorker(got) != c.worker {
			t.Errorf("%q: the role is %q, and IsWorker says %t", c.roles, got, IsWorker(got))
		}
	}
}
