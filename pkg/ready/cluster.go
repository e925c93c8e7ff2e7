package ready

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Cluster is what the gates look at.
type Cluster struct {
	Spec   kops.Cluster
	Groups []kops.Group
	// REST comes from the exported kubeconfig.
	REST *rest.Config
	// AWS is for the cluster's region. On other clouds it is nil, and what needs it is left out.
	AWS *aws.Config
	// Validate makes one pass of `kops validate cluster`.
	Validate func(context.Context) ([]kops.Failure, error)
}

// probeLimit bounds one request to the cluster.
const probeLimit = 5 * time.Second

// A checker holds what the gates of one wait share.
type checker struct {
	Cluster
	client  kubernetes.Interface
	dynamic dynamic.Interface
	excuses excuses
	view    func() *view

	mu sync.Mutex
	// machines are the instances that should join. They are nil where the cloud cannot be asked.
	machines []machine
}

// newChecker returns a checker whose watches last as long as ctx.
func newChecker(ctx context.Context, cluster Cluster, maxUnready int) (*checker, error) {
	c := &checker{Cluster: cluster, excuses: excuses{limit: maxUnready}}
	compact := rest.CopyConfig(cluster.REST)
	compact.AcceptContentTypes = "application/vnd.kubernetes.protobuf,application/json"
	var err error
	if c.client, err = kubernetes.NewForConfig(compact); err == nil {
		c.dynamic, err = dynamic.NewForConfig(cluster.REST)
	}
	if err != nil {
		return nil, fmt.Errorf("making a client for the cluster: %w", err)
	}
	// Watches start with the first gate that needs them. Any earlier, they would back off for half a minute.
	c.view = sync.OnceValue(func() *view { return watch(ctx, c.client, c.dynamic) })
	return c, nil
}

// fromMemory is the pause of gates that read only what the watches have brought.
const fromMemory = 200 * time.Millisecond

// gates returns all but the kops gate.
func (c *checker) gates() []gate {
	var gates []gate
	if c.AWS != nil {
		gates = append(gates, gate{name: Instances, check: c.checkInstances, whileShut: 2 * time.Second, whileOpen: 10 * time.Second})
	}
	if chain := c.dnsChain(); chain != nil {
		gates = append(gates, gate{name: DNS, check: chain.check, explain: c.explainDNS, after: []string{Instances}, whileShut: time.Second, whileOpen: 2 * time.Second})
	}
	kubelets, extensions := &kubelets{checker: c}, &extensions{checker: c}
	return append(gates,
		gate{name: API, check: c.checkAPI, after: []string{DNS}, whileShut: 500 * time.Millisecond, whileOpen: time.Second},
		gate{name: Nodes, check: c.checkNodes, after: []string{API}, whileShut: fromMemory, whileOpen: fromMemory},
		gate{name: Workloads, check: c.checkWorkloads, after: []string{API}, whileShut: fromMemory, whileOpen: fromMemory},
		gate{name: Kubelets, check: kubelets.check, after: []string{Nodes}, whileShut: fromMemory, whileOpen: fromMemory},
		gate{name: Extensions, check: extensions.check, after: []string{API}, whileShut: fromMemory, whileOpen: fromMemory},
	)
}

func (c *checker) get(ctx context.Context, path ...string) ([]byte, error) {
	ctx, cancel := poll.Within(ctx, probeLimit)
	defer cancel()
	return kube.Get(ctx, c.client.Discovery().RESTClient(), path...)
}
