package machines

import (
	"context"
	"slices"
	"sync/atomic"
)

// A server is an API server's process. Control-plane machines of one version that run at the same time share a
// server, which saves CPU time. It stops with the last of them, so a cluster with one such machine has an outage.
type server struct {
	*ControlPlane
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
		if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.version == version }); i >= 0 {
			c.servers[i].machines = append(c.servers[i].machines, m)
			continue
		}
		plane, err := c.storage.newControlPlane(version)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, c.startServer(ctx, plane, m))
	}
	return nil
}

func (c *cluster) startServer(ctx context.Context, plane *ControlPlane, first machine) *server {
	ctx, stop := context.WithCancel(ctx)
	s := &server{ControlPlane: plane, machines: []machine{first}, stop: stop}
	s.launch = func(program func(context.Context) error) {
		c.programs.Go(func() error {
			if err := program(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	s.launch(plane.runAPIServer)
	s.launch(func(ctx context.Context) error {
		err := plane.await(ctx)
		s.ready.Store(err == nil)
		return err
	})
	return s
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
				endpoints[m.BootID] = s.Endpoint
			}
		}
	}
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	c.endpoints, c.etcd = endpoints, c.storage.etcd
	c.fleet.reachLocked(c.name, APIReady)
}
