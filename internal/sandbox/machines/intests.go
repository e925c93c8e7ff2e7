package machines

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A cloud warns of a reclaim: EC2 two minutes ahead, and GCE by starting a shutdown of 30 seconds. These are shorter.
const ec2Notice, gceNotice = 25 * time.Second, 5 * time.Second

// spotLabel is what kops-controller puts on the Node of a Spot instance.
const spotLabel = "node-role.kubernetes.io/spot-worker"

// noteTests releases the faults that wait for the tests, once a namespace has been created. Each of Kubernetes' tests does that first.
func (c *cluster) noteTests(ctx context.Context) error {
	if !c.fleet.Faults.WaitsForTests() {
		return nil
	}
	list, err := c.client.CoreV1().Namespaces().List(ctx, cached)
	if err != nil {
		return fmt.Errorf("listing namespaces: %w", err)
	}
	isOfTest := func(n corev1.Namespace) bool {
		return n.Name != metav1.NamespaceDefault && !strings.HasPrefix(n.Name, "kube-")
	}
	if slices.ContainsFunc(list.Items, isOfTest) {
		c.fleet.Faults.BeginTests()
	}
	return nil
}

// syncReclaim has the cloud take one worker.
func (c *cluster) syncReclaim(ctx context.Context, members []machine) error {
	if c.reclaimed != "" || len(members) == 0 {
		return nil
	}
	target, notice := members[len(members)-1], ec2Notice
	if !isFaultTarget(target, members) || !c.fleet.Faults.Trigger(fault.MachineReclaimed) {
		return nil
	}
	if target.onGCE() {
		notice = gceNotice
	}
	c.reclaimed = target.BootID
	return c.fleet.Cloud.Reclaim(ctx, target.Instance, notice)
}
