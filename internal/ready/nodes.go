package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

// workerID is the machine's name if the node is a worker, else "".
func workerID(node *corev1.Node) string {
	if !kube.IsWorker(kube.NodeRole(node)) {
		return ""
	}
	return kube.MachineID(node)
}

func (v *view) workerNamed(name string) string {
	if node, err := v.nodes.Get(name); err == nil {
		return workerID(node)
	}
	return ""
}

// nodesGate waits until every machine has joined the cluster and is ready.
func nodesGate(c *checker) gate {
	return gate{check: c.checkNodes, after: []string{API}, whileFailing: fromMemory, whilePassing: fromMemory}
}

func (c *checker) checkNodes(ctx context.Context) error {
	v, err := c.current(ctx)
	if err != nil {
		return err
	}
	nodes := all(v.nodes)
	joined := machinesOf(nodes)
	var problems []problem
	for _, node := range nodes {
		if reason := kube.NotReady(node); reason != "" {
			condition, _, _ := strings.Cut(reason, ",")
			problems = append(problems, problem{
				worker: workerID(node), text: fmt.Sprintf("node %s is not ready (%s)", node.Name, reason),
				cause: failure.Cause{Rule: failure.NodeCondition, Subject: node.Name, Detail: condition},
			})
		}
	}
	c.mu.Lock()
	machines := c.machines
	c.mu.Unlock()
	for _, m := range machines {
		if !joined[m.id] {
			p := problem{text: fmt.Sprintf("instance %s of group %s has not joined", m.id, m.group), cause: failure.Cause{Rule: failure.NodeNotJoined, Subject: m.id}}
			if m.worker {
				p.worker = m.id
			}
			problems = append(problems, p)
		}
	}
	if machines == nil && len(nodes) < c.minimumNodes()-c.unreadyBudget.limit {
		// The kops gate names the machines, and counts them against Options.MaxUnready.
		text := fmt.Sprintf("%d of %d machines have not joined", c.minimumNodes()-len(nodes), c.minimumNodes())
		problems = append(problems, problem{text: text, cause: failure.Cause{Rule: failure.NodeNotJoined}})
	}
	return waitingOn("nodes", slices.CompactFunc(sorted(c.unreadyBudget.apply(Nodes, problems)), sameText))
}

func (c *checker) minimumNodes() (total int) {
	for _, g := range c.Groups {
		if hasGroup(g) && g.Spec.Role != "Bastion" && g.Spec.MinSize != nil {
			total += *g.Spec.MinSize
		}
	}
	return total
}

// machinesOf returns the IDs of the nodes' machines.
func machinesOf(nodes []*corev1.Node) map[string]bool {
	ids := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		ids[kube.MachineID(node)] = true
	}
	return ids
}
