package machines

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
)

const tick = 200 * time.Millisecond

type cluster struct {
	fleet    *Fleet
	first    machine
	name     string
	launched time.Time
	stop     func()
	// endpoint is the API server's own address once it is ready, and etcd is etcd's URL. The fleet's lock guards them.
	endpoint, etcd string

	// Only the goroutine that executes run uses the fields below.
	client     kubernetes.Interface
	dnsAddOn   string
	dnsWritten bool
	healthyAt  time.Time
	installed  map[string]bool
}

func (c *cluster) owns(m machine) bool {
	return m.State == "running" && m.Cluster == c.name && m.Region == c.first.Region
}

// members returns the machines that should become nodes, the control plane first.
func (c *cluster) members() []machine {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	members := slices.DeleteFunc(slices.Clone(c.fleet.machines), func(m machine) bool { return !c.owns(m) || m.Role == "" })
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
	for c.fleet.Faults.Trigger(fault.APIDown) {
		if err := poll.Sleep(ctx, tick); err != nil {
			return err
		}
	}
	hosts := []string{"api." + c.name, "api.internal." + c.name, "kubernetes.default"}
	c.fleet.mu.Lock()
	for name := range c.fleet.balancers {
		hosts = append(hosts, name)
	}
	c.fleet.mu.Unlock()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		plane, err := StartControlPlane(ctx, group, c.fleet.Tools, filepath.Join(c.fleet.Dir, c.first.ID), authority, hosts...)
		if err != nil {
			return err
		}
		c.client = plane.Client
		group.Go(func() error { return plane.runControllers(ctx) })
		return c.simulate(ctx, plane)
	})
	return group.Wait()
}

// simulate reconciles until ctx ends. Conflicts with real controllers are common, so it reports only persistent errors.
func (c *cluster) simulate(ctx context.Context, plane *ControlPlane) error {
	c.installed = map[string]bool{}
	if err := poll.For(ctx, time.Minute, tick, c.syncAddOns); err != nil {
		return err
	}
	c.fleet.mu.Lock()
	c.endpoint, c.etcd = plane.Endpoint, plane.Etcd
	c.fleet.mu.Unlock()
	c.reach(APIReady)
	for ctx.Err() == nil {
		if err := poll.For(ctx, time.Minute, tick, c.reconcile); err != nil {
			return err
		}
		_ = poll.Sleep(ctx, tick)
	}
	return ctx.Err()
}

func (c *cluster) reconcile(ctx context.Context) error {
	members := c.members()
	if len(members) == 0 {
		return nil
	}
	joined, err := c.syncNodes(ctx, members)
	if err != nil {
		return err
	}
	running, err := c.syncPods(ctx, joined)
	if err := errors.Join(err, c.syncAddOns(ctx), c.syncCertificateRequest(ctx, members), c.syncDNS(ctx, members)); err != nil {
		return err
	}
	if c.healthyAt.IsZero() && c.dnsWritten && len(joined) == len(members) && running {
		c.healthyAt = time.Now()
		c.reach(Healthy)
	}
	return nil
}

// readStateStore fetches what a control-plane machine would: the spec and the certificate authority.
func (c *cluster) readStateStore(ctx context.Context) (pki.Pair, error) {
	var config struct {
		Spec struct {
			ExternalDNS struct{ Provider string }
			Topology    struct{ DNS struct{ Type string } }
		}
	}
	var keyset struct {
		Spec struct {
			Keys []struct{ PrivateMaterial, PublicMaterial []byte }
		}
	}
	if err := errors.Join(c.read(ctx, "config", &config), c.read(ctx, "pki/private/kubernetes-ca/keyset.yaml", &keyset)); err != nil {
		return pki.Pair{}, err
	}
	if len(keyset.Spec.Keys) == 0 {
		return pki.Pair{}, errors.New("the state store holds no certificate authority")
	}
	c.dnsWritten = config.Spec.Topology.DNS.Type == "None" || strings.HasSuffix(c.name, ".k8s.local") // There is nothing to write.
	c.dnsAddOn = "dns-controller"
	if config.Spec.ExternalDNS.Provider == "external-dns" {
		c.dnsAddOn = "external-dns"
	}
	return pki.Pair{Cert: keyset.Spec.Keys[0].PublicMaterial, Key: keyset.Spec.Keys[0].PrivateMaterial}, nil
}

func (c *cluster) read(ctx context.Context, file string, into any) error {
	data, err := c.fleet.Cloud.ReadFile(ctx, c.first.Region, c.first.ConfigBase+"/"+file)
	if err != nil {
		return fmt.Errorf("reading %s from the state store: %w", file, err)
	}
	return yaml.Unmarshal(data, into)
}
