package machines

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A server is an API server's process. Control-plane machines of one version that run at the same time share a
// server, which saves CPU time. It stops with the last of them, so a cluster with one such machine has an outage.
type server struct {
	*ControlPlane
	// named is the version that its machines' configuration names, which need not be that of the process.
	named string
	// address is where clients reach it: the process' own endpoint, or that of a standIn.
	address  string
	machines []machine
	ready    atomic.Bool
	// launch runs a program until the server stops. The cluster breaks down if the program ends before that.
	launch func(program func(context.Context) error)
	stop   func()
}

func (s *server) hosts(m machine) bool { return slices.ContainsFunc(s.machines, m.is) }

// serverOf returns the server of a machine, or nil.
func (c *cluster) serverOf(m machine) *server {
	if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.hosts(m) }); i >= 0 {
		return c.servers[i]
	}
	return nil
}

// serves reports whether the machine has an API server that is ready.
func (c *cluster) serves(m machine) bool {
	s := c.serverOf(m)
	return s != nil && s.ready.Load()
}

// stopServers stops the servers whose machines are gone.
func (c *cluster) stopServers(members []machine) {
	c.servers = slices.DeleteFunc(c.servers, func(s *server) bool {
		s.machines = slices.DeleteFunc(s.machines, func(m machine) bool { return !slices.ContainsFunc(members, m.is) })
		if len(s.machines) == 0 {
			s.stop()
		}
		return len(s.machines) == 0
	})
}

// startServers gives each control-plane machine a server of its version. A new server runs until ctx ends, at the latest.
func (c *cluster) startServers(ctx context.Context, members []machine) error {
	for _, m := range members {
		version := c.versions[m.ConfigHash]
		if !m.isControlPlane() || version == "" || c.serverOf(m) != nil || c.lacksServer(m) {
			continue
		}
		if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.named == version }); i >= 0 {
			c.servers[i].machines = append(c.servers[i].machines, m)
			continue
		}
		s, err := c.startServer(ctx, version, m)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, s)
	}
	return nil
}

func (c *cluster) startServer(ctx context.Context, named string, first machine) (*server, error) {
	plane, err := c.storage.newControlPlane(c.fleet.Tools.KubernetesFor(named))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	s := &server{ControlPlane: plane, named: named, address: plane.Endpoint, machines: []machine{first}, stop: stop}
	s.launch = func(program func(context.Context) error) {
		c.programs.Go(func() error {
			if err := program(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	if err := c.startStandIn(ctx, s); err != nil {
		stop()
		return nil, err
	}
	s.launch(plane.runAPIServer)
	s.launch(func(ctx context.Context) error {
		err := plane.await(ctx)
		s.ready.Store(err == nil)
		return err
	})
	return s, nil
}

// wrongVersion is what an API server reports under the fault of that name.
const wrongVersion = "1.34.99"

// startStandIn puts a standIn in front of a server whose process is not of the version that it should report.
func (c *cluster) startStandIn(ctx context.Context, s *server) error {
	reports := s.named
	if c.fleet.Faults.Trigger(fault.WrongVersion) {
		reports = wrongVersion
	}
	if reports == s.version {
		return nil
	}
	c.fleet.Say("the API server of %s is Kubernetes %s, and reports %s", c.name, s.version, reports)
	proxy, err := c.storage.newStandIn(s.Endpoint, reports)
	if err != nil {
		return err
	}
	s.address = nextEndpoint()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.address)
	if err != nil {
		return fmt.Errorf("listening in front of the API server: %w", err)
	}
	s.launch(func(ctx context.Context) error { return proxy.serve(ctx, listener) })
	return nil
}

// electLeader reports whether a server is ready. The controllers and the simulation use the one that started first,
// since a controller manager must not be newer than any API server.
func (c *cluster) electLeader() bool {
	i := slices.IndexFunc(c.servers, func(s *server) bool { return s.ready.Load() })
	if i >= 0 && !slices.Contains(c.servers, c.leader) {
		c.leader, c.client = c.servers[i], c.servers[i].Client
		c.leader.launch(c.leader.runControllers)
	}
	return i >= 0
}

// publishServers lets the gateway reach the servers that are ready, and no others.
func (c *cluster) publishServers() {
	endpoints := map[string]string{}
	for _, s := range c.servers {
		for _, m := range s.machines {
			if s.ready.Load() {
				endpoints[m.BootID] = s.address
			}
		}
	}
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	c.endpoints, c.etcd = endpoints, c.storage.etcd
	c.fleet.reachLocked(c.name, APIReady)
}
