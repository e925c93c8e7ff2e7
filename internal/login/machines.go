// Package login chooses a machine of a cluster, and builds the arguments with which OpenSSH reaches it.
package login

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// The roles, as kops names them.
const (
	ControlPlane = kube.ControlPlane
	worker       = kube.Worker
	Bastion      = kube.Bastion
)

// A Machine is one instance. Any field but ID may be empty.
type Machine struct {
	ID, Group, Role string
	// User is the login that kops infers from the image, or else gave the key to.
	User            string
	Public, Private string
}

// A Cluster is the machines that a person can log in to.
type Cluster struct {
	// Machines are in order of their IDs, with the members of groups first: the others may be terminating.
	Machines []Machine
	// BastionBalancer is the host name of the load balancer in front of the bastions, or "".
	BastionBalancer string
}

// NewCluster joins kops' inventory with the cloud's groups, which may be nil.
func NewCluster(inventory kops.Inventory, groups []ready.MachineGroup) Cluster {
	groupOf := map[string]ready.MachineGroup{}
	for _, group := range groups {
		for _, id := range group.Instances {
			groupOf[id] = group
		}
	}
	var c Cluster
	var ungrouped []Machine
	for _, i := range slices.SortedFunc(slices.Values(inventory.Instances), func(a, b kops.Instance) int { return cmp.Compare(a.Name, b.Name) }) {
		group := groupOf[i.Name]
		m := Machine{
			ID: i.Name, Group: group.Name, Role: roleOf(i, group), User: cmp.Or(i.SSHUser, i.KeyUser),
			Public: cmp.Or(i.PublicAddresses...), Private: cmp.Or(i.PrivateAddresses...),
		}
		if m.Group == "" {
			ungrouped = append(ungrouped, m)
		} else {
			c.Machines = append(c.Machines, m)
		}
	}
	c.Machines = append(c.Machines, ungrouped...)
	for _, balancer := range inventory.LoadBalancers {
		if strings.HasPrefix(balancer.Name, Bastion) {
			c.BastionBalancer = cmp.Or(c.BastionBalancer, balancer.DNSName)
		}
	}
	return c
}

// roleOf falls back on the group, because kops reads roles on GCE from labels that may have no value.
func roleOf(i kops.Instance, group ready.MachineGroup) string {
	role := kube.MainRole(i.Roles)
	switch {
	case role != "":
		return role
	case group.Bastion:
		return Bastion
	case group.Worker:
		return worker
	case group.Name != "":
		return ControlPlane
	}
	return ""
}

// Find returns the machine with this ID, or else the first of this group or of this role.
func (c Cluster) Find(name string) (Machine, bool) {
	for _, matches := range []func(Machine) bool{
		func(m Machine) bool { return m.ID == name },
		func(m Machine) bool { return m.Group == name },
		func(m Machine) bool { return m.Role == name },
	} {
		if i := slices.IndexFunc(c.Machines, matches); i >= 0 && name != "" {
			return c.Machines[i], true
		}
	}
	return Machine{}, false
}

// JumpHosts returns the public addresses that lead to private ones, the best first. As in kops' dump, they are the
// bastions' load balancer, the bastions, and the control plane.
func (c Cluster) JumpHosts() (jumps []Machine) {
	if c.BastionBalancer != "" {
		behind, _ := c.Find(Bastion)
		behind.Public = c.BastionBalancer
		jumps = append(jumps, behind)
	}
	for _, role := range []string{Bastion, ControlPlane} {
		for _, m := range c.Machines {
			if m.Role == role && m.Public != "" {
				jumps = append(jumps, m)
			}
		}
	}
	return jumps
}

// Names returns the groups, and then the IDs.
func (c Cluster) Names() []string {
	var groups, ids []string
	for _, m := range c.Machines {
		ids = append(ids, m.ID)
		if m.Group != "" && !slices.Contains(groups, m.Group) {
			groups = append(groups, m.Group)
		}
	}
	slices.Sort(groups)
	return append(groups, ids...)
}
