package gce

import (
	"cmp"
	"context"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// The collections, as links name them.
const (
	managers        = "instanceGroupManagers"
	instances       = "instances"
	forwardingRules = "forwardingRules"
	backendServices = "backendServices"
	targetPools     = "targetPools"
	instanceGroups  = "instanceGroups"
	httpChecks      = "httpHealthChecks"
	healthChecks    = "healthChecks"
	addresses       = "addresses"
	disks           = "disks"
	snapshots       = "snapshots"
	routes          = "routes"
	firewalls       = "firewalls"
	templates       = "instanceTemplates"
	routers         = "routers"
	subnets         = "subnetworks"
	networks        = "networks"
)

// A collection is one type of Compute resource.
type collection struct {
	name string
	// kind is its name in reports.
	kind string
	role sweep.Role
	// machine is set for the collections that kops marks with the cluster's name, so that no other is needed to tell whose they are.
	machine bool
	// after are the collections that must be gone first.
	after  []string
	list   func(ctx context.Context, c *compute.Service, project string) (listed, error)
	delete func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall
}

type operationCall func(...googleapi.CallOption) (*compute.Operation, error)

// collections are in the order of deletion. Compute refuses to delete a group that a backend service uses, so load
// balancers go first. Templates go late, because their labels name the run.
var collections = []collection{
	{
		name: forwardingRules, kind: "forwarding-rule",
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.ForwardingRules.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.ForwardingRuleAggregatedList) (map[string]compute.ForwardingRulesScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.ForwardingRulesScopedList) []*compute.ForwardingRule { return s.ForwardingRules },
				func(r *compute.ForwardingRule) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, r.Labels, r.Target, r.BackendService, r.Network, r.Subnetwork)
					it.addresses = []string{r.IPAddress}
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.ForwardingRules.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: backendServices, kind: "backend-service", after: []string{forwardingRules},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.BackendServices.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.BackendServiceAggregatedList) (map[string]compute.BackendServicesScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.BackendServicesScopedList) []*compute.BackendService { return s.BackendServices },
				func(r *compute.BackendService) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, nil, r.HealthChecks...)
					for _, backend := range r.Backends {
						it.uses = append(it.uses, parseLink(backend.Group))
					}
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.RegionBackendServices.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: managers, kind: "managed-instance-group", role: sweep.RoleGroup, machine: true, after: []string{forwardingRules, backendServices},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.InstanceGroupManagers.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.InstanceGroupManagerAggregatedList) (map[string]compute.InstanceGroupManagersScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.InstanceGroupManagersScopedList) []*compute.InstanceGroupManager {
					return s.InstanceGroupManagers
				},
				func(r *compute.InstanceGroupManager) item {
					return newItem(r.SelfLink, r.CreationTimestamp, nil, append(r.TargetPools, r.InstanceTemplate)...)
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.InstanceGroupManagers.Delete(project, l.Zone(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: instances, kind: "instance", role: sweep.RoleInstance, machine: true, after: []string{managers},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.Instances.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.InstanceAggregatedList) (map[string]compute.InstancesScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.InstancesScopedList) []*compute.Instance { return s.Instances },
				func(r *compute.Instance) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, r.Labels).withMachine(r.Metadata, r.NetworkInterfaces)
					it.stopping = r.Status == "STOPPING"
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Instances.Delete(project, l.Zone(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: targetPools, kind: "target-pool", after: []string{forwardingRules, instances},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.TargetPools.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.TargetPoolAggregatedList) (map[string]compute.TargetPoolsScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.TargetPoolsScopedList) []*compute.TargetPool { return s.TargetPools },
				func(r *compute.TargetPool) item {
					return newItem(r.SelfLink, r.CreationTimestamp, nil, append(r.HealthChecks, r.Instances...)...)
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.TargetPools.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: instanceGroups, kind: "instance-group", after: []string{backendServices, instances},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.InstanceGroups.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.InstanceGroupAggregatedList) (map[string]compute.InstanceGroupsScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.InstanceGroupsScopedList) []*compute.InstanceGroup { return s.InstanceGroups },
				func(r *compute.InstanceGroup) item { return newItem(r.SelfLink, r.CreationTimestamp, nil, r.Network) })
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.InstanceGroups.Delete(project, l.Zone(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: httpChecks, kind: "http-health-check", after: []string{targetPools},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.HttpHealthChecks.List(project).Pages, func(p *compute.HttpHealthCheckList) []*compute.HttpHealthCheck { return p.Items },
				func(r *compute.HttpHealthCheck) item { return newItem(r.SelfLink, r.CreationTimestamp, nil) })
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.HttpHealthChecks.Delete(project, l.Name()).Context(ctx).Do
		},
	},
	{
		name: healthChecks, kind: "health-check", after: []string{backendServices, instances},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.HealthChecks.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.HealthChecksAggregatedList) (map[string]compute.HealthChecksScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.HealthChecksScopedList) []*compute.HealthCheck { return s.HealthChecks },
				func(r *compute.HealthCheck) item { return newItem(r.SelfLink, r.CreationTimestamp, nil) })
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			if l.Region() == "" {
				return c.HealthChecks.Delete(project, l.Name()).Context(ctx).Do
			}
			return c.RegionHealthChecks.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: addresses, kind: "address", after: []string{forwardingRules},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.Addresses.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.AddressAggregatedList) (map[string]compute.AddressesScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.AddressesScopedList) []*compute.Address { return s.Addresses },
				func(r *compute.Address) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, r.Labels, r.Network, r.Subnetwork)
					it.addresses = []string{r.Address}
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Addresses.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: snapshots, kind: sweep.KindSnapshot,
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.Snapshots.List(project).Pages, func(p *compute.SnapshotList) []*compute.Snapshot { return p.Items },
				func(r *compute.Snapshot) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, r.Labels, r.SourceDisk)
					it.automatic = r.AutoCreated
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Snapshots.Delete(project, l.Name()).Context(ctx).Do
		},
	},
	{
		name: disks, kind: "disk", after: []string{instances, snapshots},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.Disks.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.DiskAggregatedList) (map[string]compute.DisksScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.DisksScopedList) []*compute.Disk { return s.Disks },
				func(r *compute.Disk) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, r.Labels)
					it.users = links(r.Users)
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			if l.Zone() == "" {
				return c.RegionDisks.Delete(project, l.Region(), l.Name()).Context(ctx).Do
			}
			return c.Disks.Delete(project, l.Zone(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: routes, kind: "route", after: []string{instances},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.Routes.List(project).Pages, func(p *compute.RouteList) []*compute.Route { return p.Items },
				func(r *compute.Route) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, nil, r.Network, r.NextHopInstance)
					it.automatic = r.NextHopNetwork != "" || r.NextHopPeering != ""
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Routes.Delete(project, l.Name()).Context(ctx).Do
		},
	},
	{
		name: firewalls, kind: "firewall", after: []string{instanceGroups, httpChecks, healthChecks, addresses},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.Firewalls.List(project).Pages, func(p *compute.FirewallList) []*compute.Firewall { return p.Items },
				func(r *compute.Firewall) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, nil, r.Network)
					it.targetTags = r.TargetTags
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Firewalls.Delete(project, l.Name()).Context(ctx).Do
		},
	},
	{
		name: templates, kind: "instance-template", role: sweep.RoleTemplate, machine: true, after: []string{disks, routes, firewalls},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.InstanceTemplates.List(project).Pages, func(p *compute.InstanceTemplateList) []*compute.InstanceTemplate { return p.Items },
				func(r *compute.InstanceTemplate) item {
					p := cmp.Or(r.Properties, &compute.InstanceProperties{})
					return newItem(r.SelfLink, r.CreationTimestamp, p.Labels).withMachine(p.Metadata, p.NetworkInterfaces)
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.InstanceTemplates.Delete(project, l.Name()).Context(ctx).Do
		},
	},
	{
		name: routers, kind: "router", after: []string{instances},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.Routers.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.RouterAggregatedList) (map[string]compute.RoutersScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.RoutersScopedList) []*compute.Router { return s.Routers },
				func(r *compute.Router) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, nil, r.Network)
					for _, nat := range r.Nats {
						for _, subnet := range nat.Subnetworks {
							it.uses = append(it.uses, parseLink(subnet.Name))
						}
					}
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Routers.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: subnets, kind: "subnet", after: []string{templates, routers},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return aggregated(ctx, c.Subnetworks.AggregatedList(project).ReturnPartialSuccess(true).Pages,
				func(p *compute.SubnetworkAggregatedList) (map[string]compute.SubnetworksScopedList, []string) {
					return p.Items, p.Unreachables
				},
				func(s compute.SubnetworksScopedList) []*compute.Subnetwork { return s.Subnetworks },
				func(r *compute.Subnetwork) item { return newItem(r.SelfLink, r.CreationTimestamp, nil, r.Network) })
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Subnetworks.Delete(project, l.Region(), l.Name()).Context(ctx).Do
		},
	},
	{
		name: networks, kind: "network", after: []string{subnets},
		list: func(ctx context.Context, c *compute.Service, project string) (listed, error) {
			return global(ctx, c.Networks.List(project).Pages, func(p *compute.NetworkList) []*compute.Network { return p.Items },
				func(r *compute.Network) item {
					it := newItem(r.SelfLink, r.CreationTimestamp, nil)
					it.automatic = r.AutoCreateSubnetworks
					return it
				})
		},
		delete: func(ctx context.Context, c *compute.Service, project string, l resourceLink) operationCall {
			return c.Networks.Delete(project, l.Name()).Context(ctx).Do
		},
	},
}
