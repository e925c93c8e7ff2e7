package machines

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
)

const tick = 200 * time.Millisecond

type cluster struct {
	fleet    *Fleet
	first    machine
	name     string
	launched time.Time
	stop     func()

	// The fleet's lock guards the next four fields.
	// endpoints has the address of each ready API server, by its machine's BootID.
	endpoints map[string]string
	// shared has the addresses that have been in a DNS record with those of other control-plane machines.
	shared   []string
	etcd     string
	progress progress

	// Only the goroutine that executes simulate uses the fields below.
	programs *errgroup.Group
	storage  *storage
	servers  []*server
	leader   *server
	client   kubernetes.Interface
	// real is keyed by BootID.
	real map[string]*realMachine

	// originals has each group's first machine, and replacements when each machine with a later template appeared.
	originals    map[string]machine
	replacements map[string]time.Time
	// versions has the version of Kubernetes that each ConfigHash names.
	versions map[string]string
	// registered has the BootID of each machine that has had a Node, and lastNode is the newest Node's resource version.
	registered map[string]bool
	lastNode   string

	dnsAddOn string
	// podNames has the annotations with the host names that each program's pod asks the DNS add-on for.
	podNames map[string]map[string]string
	// realDNS is nil if a timer plays the DNS add-on.
	realDNS    *realAddOn
	dnsWritten bool
	// inDNS are the machines whose addresses the DNS records hold.
	inDNS     []machine
	healthyAt time.Time
	installed map[string]bool

	// staleKubelet is the BootID of the machine that the kubelet-stays-old fault has chosen.
	staleKubelet string
	// reclaimed is the BootID of the machine that the cloud has been told to take.
	reclaimed   string
	webhook     *http.Server
	webhookPort int32
}

func newCluster(fleet *Fleet, first machine, stop func()) *cluster {
	return &cluster{
		fleet: fleet, first: first, name: first.Cluster, launched: time.Now(), stop: stop, lastNode: "0", webhookPort: nextPort(),
		originals: map[string]machine{}, replacements: map[string]time.Time{}, versions: map[string]string{},
		registered: map[string]bool{}, installed: map[string]bool{}, real: map[string]*realMachine{},
	}
}

func (c *cluster) owns(m machine) bool { return m.Cluster == c.name && m.Region == c.first.Region }

// members returns the machines that should become nodes, the control plane first.
func (c *cluster) members() []machine {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	return c.membersLocked()
}

func (c *cluster) membersLocked() []machine {
	members := slices.DeleteFunc(slices.Clone(c.fleet.machines), func(m machine) bool { return !c.owns(m) || !m.isRunning() || m.Role == "" })
	slices.SortFunc(members, func(a, b machine) int { return strings.Compare(a.Role+a.ID, b.Role+b.ID) })
	return members
}

func (c *cluster) reach(stage Stage) {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	c.fleet.reachLocked(c.name, stage)
}

func (c *cluster) due(after time.Duration) bool { return time.Since(c.launched) >= after }

func (c *cluster) run(ctx context.Context) error {
	var authority pki.Pair
	if err := poll.For(ctx, time.Minute, tick, func(ctx context.Context) (err error) {
		authority, err = c.readStateStore(ctx)
		return err
	}); err != nil {
		return err
	}
	for firstFault(controlPlaneFaults, c.fleet.Faults.Trigger) != "" {
		if err := poll.Sleep(ctx, tick); err != nil {
			return err
		}
	}
	hosts := []string{"api." + c.name, "api.internal." + c.name, "100.64.0.1"}
	hosts = append(hosts, "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
	c.fleet.mu.Lock()
	for name := range c.fleet.balancers {
		hosts = append(hosts, name)
	}
	c.fleet.mu.Unlock()

	c.programs, ctx = errgroup.WithContext(ctx)
	c.programs.Go(func() (err error) {
		c.storage, err = startStorage(ctx, c.programs, c.fleet.Tools, filepath.Join(c.fleet.Dir, c.first.BootID), authority, hosts)
		if err != nil {
			return err
		}
		c.storage.hasRealNodes = c.fleet.RealNodes
		return c.simulate(ctx)
	})
	return c.programs.Wait()
}

// simulate reconciles until ctx ends. Conflicts with real controllers are common, so it reports only persistent errors.
func (c *cluster) simulate(ctx context.Context) error {
	for ctx.Err() == nil {
		// What reconcile starts must outlast one round, so it does not get the round's context.
		if err := poll.For(ctx, time.Minute, tick, func(context.Context) error { return c.reconcile(ctx) }); err != nil {
			return err
		}
		_ = poll.Sleep(ctx, c.fleet.Pause())
	}
	return ctx.Err()
}

func (c *cluster) reconcile(ctx context.Context) error {
	members := c.members()
	c.noteMachines(ctx, members)
	c.stopServers(members)
	syncPods := c.syncPods
	if c.fleet.RealNodes {
		syncPods = c.realPodsRun
		if err := c.syncRealMachines(ctx); err != nil {
			return err
		}
	}
	if err := c.startServers(ctx, members); err != nil || !c.electLeader() {
		return err
	}
	if err := c.syncAddOns(ctx); err != nil {
		return err
	}
	c.publishServers()
	nodes, err := c.syncNodes(ctx, members)
	if err != nil {
		return err
	}
	running, err := syncPods(ctx, nodes)
	if err := errors.Join(err, c.syncAPIEndpoint(ctx), c.syncBudget(ctx, nodes), c.syncCertificateRequest(ctx, members), c.syncDNS(ctx, members)); err != nil {
		return err
	}
	if err := errors.Join(c.noteTests(ctx), c.syncReclaim(ctx, members)); err != nil {
		return err
	}
	if c.healthyAt.IsZero() && c.dnsWritten && len(nodes) == len(members) && running {
		c.healthyAt = time.Now()
		c.reach(Healthy)
	}
	return nil
}

// readStateStore fetches what a control-plane machine would: the spec and the certificate authority.
func (c *cluster) readStateStore(ctx context.Context) (pki.Pair, error) {
	var keyset struct {
		Spec struct {
			Keys []struct{ PrivateMaterial, PublicMaterial []byte }
		}
	}
	if err := errors.Join(c.readDNS(ctx), c.read(ctx, "pki/private/kubernetes-ca/keyset.yaml", &keyset)); err != nil {
		return pki.Pair{}, err
	}
	if len(keyset.Spec.Keys) == 0 {
		return pki.Pair{}, errors.New("the state store holds no certificate authority")
	}
	return pki.Pair{Cert: keyset.Spec.Keys[0].PublicMaterial, Key: keyset.Spec.Keys[0].PrivateMaterial}, nil
}

func (c *cluster) read(ctx context.Context, file string, into any) error {
	data, err := c.readFile(ctx, file)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(data, into)
}

func (c *cluster) readFile(ctx context.Context, file string) ([]byte, error) {
	data, err := c.fleet.Cloud.ReadFile(ctx, c.first.Region, c.first.ConfigBase+"/"+file)
	if err != nil {
		return nil, fmt.Errorf("reading %s from the state store: %w", file, err)
	}
	return data, nil
}
