package dump

import (
	"cmp"
	"context"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// defaultUser is the login that kops' dump assumes.
const defaultUser = "ubuntu"

// A node is what the dump needs of a Node. Its ID is the end of its provider ID.
type node struct {
	login.Machine
	name string
}

// listNodes returns the nodes that it could read, even if it fails.
func (d *dumper) listNodes(ctx context.Context) (nodes []node, err error) {
	api, err := d.api()
	if err != nil {
		return nil, err
	}
	ctx, cancel := poll.Within(ctx, min(quick, halfOfTimeLeft(ctx)))
	defer cancel()
	err = each(ctx, api.CoreV1().Nodes(), func(object *corev1.Node) error {
		nodes = append(nodes, nodeOf(object))
		return nil
	})
	return nodes, err
}

func nodeOf(object *corev1.Node) node {
	n := node{name: object.Name, Machine: login.Machine{ID: path.Base(cmp.Or(object.Spec.ProviderID, object.Name))}}
	for _, role := range []string{"control-plane", "master", "api-server"} {
		if _, ok := object.Labels["node-role.kubernetes.io/"+role]; ok {
			n.Role = login.ControlPlane
		}
	}
	for _, address := range object.Status.Addresses {
		switch address.Type {
		case corev1.NodeExternalIP:
			n.Public = cmp.Or(n.Public, address.Address)
		case corev1.NodeInternalIP:
			n.Private = cmp.Or(n.Private, address.Address)
		}
	}
	return n
}

func halfOfTimeLeft(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return time.Until(deadline) / 2
	}
	return time.Hour
}

// targets yields the machines, the most important first. It waits for kops' inventory only when it needs that: to
// learn a user, a bastion, or the address of a machine that never joined.
func (d *dumper) targets(ctx context.Context) iter.Seq[Machine] {
	return func(yield func(Machine) bool) {
		nodes, _ := d.nodes() // Without them, no machine counts as joined.
		var running []string
		if d.Cloud != nil && d.Nodes.SSHUser != "" && len(nodes) > 0 {
			if ids, err := d.running(); err == nil {
				running = ids
			}
		}
		early, complete := earlyTargets(nodes, running, d.Nodes.SSHUser)
		taken := map[string]bool{}
		for _, m := range early {
			taken[m.ID] = true
			if !yield(m) {
				return
			}
		}
		if complete {
			return
		}
		for _, m := range allTargets(nodes, d.awaitInventory(ctx, len(nodes) > 0), d.Nodes.SSHUser) {
			if !taken[m.ID] && !yield(m) {
				return
			}
		}
	}
}

// awaitInventory returns an empty inventory if kops fails. If there are nodes to go on with, it leaves them half of the time.
func (d *dumper) awaitInventory(ctx context.Context, haveNodes bool) kops.Inventory {
	if haveNodes {
		var cancel context.CancelFunc
		ctx, cancel = poll.Within(ctx, halfOfTimeLeft(ctx))
		defer cancel()
	}
	select {
	case printed := <-d.inventory:
		inventory, _ := printed.inventory() // The output is malformed only if kops was stopped, which its own entry says.
		return inventory
	case <-ctx.Done():
		return kops.Inventory{}
	}
}

// earlyTargets returns every machine if each running instance is a node with a public address. Otherwise it
// returns only such nodes of the control plane, which nothing can outrank.
func earlyTargets(nodes []node, running []string, user string) (machines []Machine, complete bool) {
	byName := map[string]node{}
	for _, n := range nodes {
		byName[n.name] = n
	}
	for _, id := range running {
		if n := byName[path.Base(id)]; n.Public != "" {
			machines = append(machines, Machine{ID: n.name, Dir: n.name, Rank: rankOf(n.Machine, true), Host: hostOf(n.Public, user, "")})
		}
	}
	sortByRank(machines)
	if len(running) > 0 && len(machines) == len(running) {
		return machines, true
	}
	return slices.DeleteFunc(machines, func(m Machine) bool { return m.Rank != ControlPlane }), false
}

// allTargets joins the inventory with the nodes. As in kops' dump, a machine's directory has its name if a node has that
// name too, and otherwise its address. Without an inventory, the nodes are the machines.
func allTargets(nodes []node, inventory kops.Inventory, user string) (machines []Machine) {
	cluster := login.NewCluster(inventory, nil)
	known := map[string]node{}
	for _, n := range nodes {
		known[n.ID], known[n.name] = n, n
		if len(inventory.Instances) == 0 {
			n.ID = n.name
			cluster.Machines = append(cluster.Machines, n.Machine)
		}
	}
	for i, m := range cluster.Machines {
		n := known[m.ID]
		m.Role = cmp.Or(n.Role, m.Role, roleByName(m.ID))
		m.Public = cmp.Or(n.Public, m.Public)
		m.Private = cmp.Or(n.Private, m.Private)
		cluster.Machines[i] = m
	}
	var bastions []Host
	for _, jump := range cluster.JumpHosts() {
		bastions = append(bastions, hostOf(jump.Public, user, jump.User))
	}
	for _, m := range cluster.Machines {
		n, joined := known[m.ID]
		target := Machine{ID: m.ID, Dir: m.ID, Rank: rankOf(m, joined), Host: hostOf(cmp.Or(m.Public, m.Private), user, m.User)}
		if n.name != m.ID {
			target.Dir = cmp.Or(target.Address, m.ID)
		}
		if m.Public == "" {
			target.Bastions = bastions
		}
		machines = append(machines, target)
	}
	sortByRank(machines)
	return machines
}

// roleByName serves the clouds on which kops' inventory has no roles. There, a machine's name starts with its group's.
func roleByName(name string) string {
	switch {
	case strings.HasPrefix(name, login.ControlPlane), strings.HasPrefix(name, "master-"):
		return login.ControlPlane
	case strings.HasPrefix(name, login.Bastion):
		return login.Bastion
	}
	return ""
}

// rankOf counts a bastion as a worker, since it is not meant to join.
func rankOf(m login.Machine, joined bool) Rank {
	switch {
	case m.Role == login.ControlPlane:
		return ControlPlane
	case !joined && m.Role != login.Bastion:
		return NeverJoined
	}
	return Worker
}

func sortByRank(machines []Machine) {
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.ID, b.ID)) })
}

// hostOf tries the run's user first. A machine with another image may need the user that kops infers for it.
func hostOf(address, given, inferred string) Host {
	host := Host{Address: address}
	for _, user := range []string{given, inferred, defaultUser} {
		if user != "" && !slices.Contains(host.Users, user) {
			host.Users = append(host.Users, user)
		}
	}
	return host
}
