// Package machines emulates the software on the instances that kops launches. The control plane is the real etcd, API
// server and controller manager. The DNS add-on and the nodes may be real too, and are otherwise simulated.
package machines

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// A Timeline says when a cluster reaches each boot stage, measured from the launch of the
// control plane. No stage is reached before the real API server is ready.
type Timeline struct {
	// DNS is when the DNS add-on starts to replace the placeholder records.
	DNS time.Duration
	// Joined is when the last node joins. The others join one by one before it. A replacement joins this long after its own launch.
	Joined time.Duration
	// Healthy is when the critical pods run.
	Healthy time.Duration
}

// A Stage is a point in a cluster's lifecycle.
type Stage string

// The stages, in their usual order.
const (
	Launched   Stage = "has instances"
	APIReady   Stage = "has an API server"
	DNSWritten Stage = "has its DNS records"
	Healthy    Stage = "is healthy"
	// Replacing is reached each time that a group launches a machine from a changed template.
	Replacing  Stage = "is replacing a machine"
	Terminated Stage = "has no instances left"
)

// An Event records that a cluster reached a stage.
type Event struct {
	Cluster string
	Stage   Stage
	At      time.Time
}

// A Fleet boots a cluster for each set of instances that appears in the account.
type Fleet struct {
	Cloud    emulated.Cloud
	Tools    tools.Cache
	Dir      string
	Timeline Timeline
	Faults   *fault.Set
	// RealDNS runs the real DNS add-on where that can work.
	RealDNS bool
	// NodeLog is added to the systemd journal of every machine.
	NodeLog string
	// RealNodes runs each machine with package realnode. Trust is then the certificate authority of their internet.
	RealNodes bool
	Trust     []byte
	Say       func(format string, args ...any)

	// realNodes has each *realMachine by its BootID, and realCount counts all that were started.
	realNodes sync.Map
	realCount atomic.Int32

	mu        sync.Mutex
	machines  []machine
	balancers map[string]string
	// addresses has the address of each cluster's load balancers on AWS.
	addresses map[string]string
	// launches has the time at which each BootID first appeared.
	launches map[string]time.Time
	// clusters is keyed by the first control-plane instance, so that a later cluster with the same name boots from scratch.
	clusters map[string]*cluster
	// sentKeys has the time at which each key was last sent.
	sentKeys map[sentKey]time.Time
	events   []Event
	running  sync.WaitGroup
}

// A machine is an instance with its Node's address, which no other machine in the sandbox has.
type machine struct {
	emulated.Instance
	address string
}

func (m machine) isControlPlane() bool { return m.Role == "control-plane" }

func (m machine) isRunning() bool { return m.State == "running" }

func (m machine) is(other machine) bool { return m.BootID == other.BootID }

// Sync starts and stops clusters to match the account. They also stop when ctx ends.
func (f *Fleet) Sync(ctx context.Context, state emulated.State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.clusters == nil {
		f.clusters, f.launches = map[string]*cluster{}, map[string]time.Time{}
	}
	before := f.machines
	f.machines, f.balancers = nil, state.Balancers
	for _, instance := range state.Instances {
		f.machines = append(f.machines, machine{instance, instance.PrivateIP})
		if f.launches[instance.BootID].IsZero() {
			f.launches[instance.BootID] = time.Now()
		}
	}
	for _, m := range before {
		if name := m.Cluster; name != "" && !slices.ContainsFunc(f.machines, func(o machine) bool { return o.Cluster == name }) {
			f.reachLocked(name, Terminated)
		}
	}
	maps.DeleteFunc(f.clusters, func(_ string, c *cluster) bool {
		// etcd's volumes outlast the control-plane machines, so its data stays until the whole cluster goes.
		alive := slices.ContainsFunc(f.machines, func(m machine) bool { return c.owns(m) && m.Role != "" })
		if !alive {
			c.stop()
		}
		return !alive
	})
	for _, m := range f.machines {
		if m.isRunning() && m.isControlPlane() && m.ConfigBase != "" && f.clusterOf(m) == nil {
			f.boot(ctx, m)
		}
	}
}

func (f *Fleet) boot(ctx context.Context, first machine) {
	ctx, stop := context.WithCancel(ctx)
	c := newCluster(f, first, stop)
	f.clusters[first.BootID] = c
	f.reachLocked(c.name, Launched)
	f.running.Go(func() {
		defer stop()
		if err := c.run(ctx); ctx.Err() == nil {
			f.Say("%s has broken down: %v", c.name, err)
		}
	})
}

// Pause is the time to leave between two readings of all the machines, Nodes or pods. It grows with the fleet, so that
// their share of the processor does not.
func (f *Fleet) Pause() time.Duration {
	const machinesPerTick = 100
	f.mu.Lock()
	defer f.mu.Unlock()
	return tick * time.Duration(1+len(f.machines)/machinesPerTick)
}

// Wait returns once the clusters have stopped.
func (f *Fleet) Wait() { f.running.Wait() }

func (f *Fleet) clusterOf(m machine) *cluster {
	for _, c := range f.clusters {
		if c.owns(m) {
			return c
		}
	}
	return nil
}

// addressOf gives a cluster's load balancers an address beside the gateway's.
func (f *Fleet) addressOf(cluster string) string {
	if f.addresses == nil {
		f.addresses = map[string]string{}
	}
	if f.addresses[cluster] == "" {
		f.addresses[cluster] = fmt.Sprintf("192.0.2.%d", 10+len(f.addresses)%240)
	}
	return f.addresses[cluster]
}

// Balancer returns the address behind a load balancer's DNS name, or "".
func (f *Fleet) Balancer(name string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	name = strings.TrimPrefix(strings.TrimSuffix(name, "."), "dualstack.")
	for known, cluster := range f.balancers {
		if strings.EqualFold(known, name) {
			return f.addressOf(cluster)
		}
	}
	return ""
}

// behind returns the running machine at address or, for a load balancer's address, the control-plane machines.
func (f *Fleet) behind(address string) []machine {
	return slices.DeleteFunc(slices.Clone(f.machines), func(m machine) bool {
		balanced := m.isControlPlane() && (f.addresses[m.Cluster] == address || f.balancers[address] == m.Cluster)
		return !m.isRunning() || !balanced && address != m.address && address != m.PublicIP
	})
}

// at returns the first machine behind address.
func (f *Fleet) at(address string) (machine, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if found := f.behind(address); len(found) > 0 {
		return found[0], true
	}
	return machine{}, false
}

// APIServer returns the endpoint of the API server behind address, or "" if none is listening.
func (f *Fleet) APIServer(address string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	candidates := f.behind(address)
	for _, c := range f.clusters {
		// A client that cannot connect tries the name's next address. The gateway accepts every connection, so it does that instead.
		if slices.Contains(c.shared, address) {
			candidates = append(candidates, slices.DeleteFunc(slices.Clone(f.machines), func(m machine) bool { return !c.owns(m) || !m.isRunning() })...)
		}
	}
	for _, m := range candidates {
		if c := f.clusterOf(m); c != nil && c.endpoints[m.BootID] != "" && !f.Faults.Trigger(fault.APIDown) {
			return c.endpoints[m.BootID]
		}
	}
	return ""
}

// Etcd returns the client URL of the etcd of the cluster that was launched last, or "" if none runs.
func (f *Fleet) Etcd() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.clusters) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Collect(maps.Values(f.clusters)), func(a, b *cluster) int { return a.launched.Compare(b.launched) }).etcd
}

// Events returns the stages reached so far.
func (f *Fleet) Events() []Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

// reachLocked records a stage. Except for Replacing, it does so once for each launch.
func (f *Fleet) reachLocked(cluster string, stage Stage) {
	for _, e := range slices.Backward(f.events) {
		if e.Cluster == cluster && (stage == Launched || stage == Replacing || e.Stage == Launched) {
			break
		}
		if e.Cluster == cluster && e.Stage == stage {
			return
		}
	}
	f.events = append(f.events, Event{cluster, stage, time.Now()})
}
