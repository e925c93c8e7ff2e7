package dump

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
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
	n := node{name: object.Name}
	n.ID = path.Base(cmp.Or(object.Spec.ProviderID, object.Name))
	n.Role = kube.NodeRole(object)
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

// targets returns the machines, the most important first. If the cloud's listing fails, it still returns those that it knows.
func (d *dumper) targets(ctx context.Context) ([]Machine, error) {
	nodes, _ := d.nodes() // Without them, no machine counts as joined.
	if d.Cloud == nil {
		inventory := d.awaitInventory(ctx, len(nodes) > 0)
		return d.join(login.NewCluster(inventory, nil), nodes), nil
	}
	cluster, err := d.askCloud(ctx)
	return d.join(cluster, nodes), err
}

// askCloud does without kops, whose listing reads every IAM role of an AWS account.
func (d *dumper) askCloud(ctx context.Context) (login.Cluster, error) {
	var cluster login.Cluster
	running, err := d.running()
	for _, m := range running {
		m.ID = path.Base(m.ID)
		cluster.Machines = append(cluster.Machines, m)
	}
	_, hasBastion := cluster.Find(login.Bastion)
	if err == nil && !hasBastion {
		return cluster, nil
	}
	ctx, cancel := poll.Within(ctx, min(quick, halfOfTimeLeft(ctx)))
	defer cancel()
	balancer, balancerErr := d.Cloud.BastionBalancer(ctx)
	cluster.BastionBalancer = balancer
	return cluster, errors.Join(err, balancerErr)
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

// join adds what the nodes say to the cluster's machines. As in kops' dump, a machine's directory has its name if a node
// has that name too, and otherwise its address. If no machine was listed, the nodes are the machines.
func (d *dumper) join(cluster login.Cluster, nodes []node) (machines []Machine) {
	listed := len(cluster.Machines) > 0
	known := map[string]node{}
	for _, n := range nodes {
		known[n.ID], known[n.name] = n, n
		if !listed {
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
		bastions = append(bastions, d.hostOf(jump))
	}
	for _, m := range cluster.Machines {
		n, joined := known[m.ID]
		target := Machine{ID: m.ID, Dir: m.ID, Rank: rankOf(m, joined), Host: d.hostOf(m)}
		if n.name != m.ID {
			target.Dir = cmp.Or(target.Address, m.ID)
		}
		if m.Public == "" {
			target.Bastions = bastions
		}
		machines = append(machines, target)
	}
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.ID, b.ID)) })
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
	case m.Role == login.Bastion:
		return Worker
	case !kube.IsWorker(m.Role):
		return ControlPlane
	case !joined:
		return NeverJoined
	}
	return Worker
}

// hostOf tries the run's user first. A machine with another image may need its own. There are few guesses, because
// sshd's PerSourcePenalties shuts out a client that fails often.
func (d *dumper) hostOf(m login.Machine) Host {
	host := Host{Address: cmp.Or(m.Public, m.Private), Instance: m.ID}
	for _, user := range []string{d.Nodes.SSHUser, m.User, defaultUser, d.LocalUser} {
		if user != "" && !slices.Contains(host.Users, user) {
			host.Users = append(host.Users, user)
		}
	}
	return host
}
