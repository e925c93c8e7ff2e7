package tester

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// An allowance is the job's --max-unready-nodes, and how many workers are ready.
type allowance struct{ maxUnready, ready int }

// readAllowance takes the number of the deployer's call, or else that of Up.
func readAllowance(ctx context.Context, cluster *target.Cluster, env environ.Env) (allowance, error) {
	a := allowance{maxUnready: cluster.Record.MaxUnreadyNodes}
	given := env.Get(testflags.MaxUnreadyVariable)
	if given != "" {
		number, err := strconv.Atoi(given)
		if err != nil || number < 0 {
			return a, fmt.Errorf("%s: %q is not a count; give one such as 1, or unset it", testflags.MaxUnreadyVariable, given)
		}
		a.maxUnready = number
	}
	if a.maxUnready == 0 {
		return a, nil
	}
	ctx, cancel := poll.Within(ctx, time.Minute)
	defer cancel()
	nodes, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		klog.Warningf("taking %d of the workers to be unready, since the nodes cannot be listed: %s", a.maxUnready, step.OneLine(err.Error()))
		return a, nil
	}
	for _, node := range nodes.Items {
		if kube.IsWorker(kube.NodeRole(&node)) && slices.ContainsFunc(node.Status.Conditions, isReady) {
			a.ready++
		}
	}
	return a, nil
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}

// numNodes leaves out the unready workers that the job allows, since tests wait for --num-nodes ready ones.
func (a allowance) numNodes(workers int) int {
	return min(workers, max(a.ready, workers-a.maxUnready))
}

// notReadyNodes is never less than e2e.test's own default, which is 1% of --num-nodes.
func (a allowance) notReadyNodes(workers int) int {
	return max(a.maxUnready, a.numNodes(workers)/100)
}
