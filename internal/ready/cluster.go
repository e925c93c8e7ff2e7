package ready

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Cluster is the cluster that the gates check.
type Cluster struct {
	Spec   kops.Cluster
	Groups []kops.Group
	// REST comes from the exported kubeconfig.
	REST *rest.Config
	// Machines and Records are nil if the cloud does not offer them. The gates then skip what needs them.
	Machines Machines
	Records  Records
	// Nodes, if set, returns a running watch of the Nodes, which saves the gates their own.
	Nodes func() cache.SharedIndexInformer
	// Validate makes one pass of `kops validate cluster`.
	Validate func(context.Context) ([]kops.Failure, error)
}

// probeLimit bounds one request to the cluster.
const probeLimit = 5 * time.Second

// A checker holds what the gates of one wait share.
type checker struct {
	Cluster
	client        kubernetes.Interface
	dynamic       dynamic.Interface
	unreadyBudget unreadyBudget
	view          func() *view
	// optionalWait is zero for a single pass.
	optionalWait time.Duration
	// quotaSince is when the instances gate began to wait for a quota, or zero.
	quotaSince time.Time
	// stalls and watchShortages are the instances gate's too. The latter may be nil.
	stalls         stalls
	watchShortages ShortageWatcher

	mu sync.Mutex
	// machines are the instances that should join. They are nil where the cloud cannot be asked.
	machines []machine
}

// newChecker returns a checker whose watches last as long as ctx.
func newChecker(ctx context.Context, cluster Cluster, maxUnready int) (*checker, error) {
	c := &checker{Cluster: cluster, unreadyBudget: unreadyBudget{limit: maxUnready}}
	var err error
	c.client, err = kube.Compact(cluster.REST)
	if err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfig(cluster.REST)
	if err != nil {
		return nil, fmt.Errorf("making a client for the cluster: %w", err)
	}
	// Watches start with the first gate that needs them. Any earlier, they would back off for half a minute.
	c.view = sync.OnceValue(func() *view { return watch(ctx, c.client, c.dynamic) })
	if c.Nodes == nil {
		c.Nodes = sync.OnceValue(func() cache.SharedIndexInformer {
			nodes := kube.NewNodeWatch(c.client)
			kube.RunWatch(ctx, nodes)
			return nodes
		})
	}
	return c, nil
}

// fromMemory is the poll interval of gates that read only the watch caches.
const fromMemory = 200 * time.Millisecond

// gateList has every gate except the kops gate. A constructor returns a gate without a check if the gate does
// not apply to the cluster.
var gateList = []struct {
	name string
	new  func(*checker) gate
}{
	{Instances, instancesGate},
	{DNS, dnsGate},
	{API, apiGate},
	{Nodes, nodesGate},
	{Workloads, workloadsGate},
	{Kubelets, kubeletsGate},
	{Extensions, extensionsGate},
}

// Gates returns the names of all gates.
func Gates() (names []string) {
	for _, entry := range gateList {
		names = append(names, entry.name)
	}
	return append(names, Kops)
}

// gates returns those of gateList that apply to the cluster.
func (c *checker) gates() (gates []gate) {
	for _, entry := range gateList {
		if g := entry.new(c); g.check != nil {
			g.name = entry.name
			gates = append(gates, g)
		}
	}
	return gates
}

func (c *checker) get(ctx context.Context, path ...string) ([]byte, error) {
	ctx, cancel := poll.Within(ctx, probeLimit)
	defer cancel()
	return kube.Get(ctx, c.client.Discovery().RESTClient(), path...)
}
