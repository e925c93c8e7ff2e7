package google

import (
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
)

// The projects that every sandbox with Google's APIs has. Boskos leases the second.
const (
	Project       = "sandbox-project"
	LeasedProject = "leased"
)

// linkPrefix starts the link of every Compute resource.
const linkPrefix = "https://www.googleapis.com/compute/v1/"

// A scope is the part of a path that says where a resource is.
type scope string

const (
	global   scope = "global"
	regional scope = "regions/{region}"
	zonal    scope = "zones/{zone}"
)

// A collection is one type of Compute resource in one scope.
type collection struct {
	name  string
	scope scope
	new   func() any
	// usedBy are the collections whose references to a resource keep it from being deleted.
	usedBy []string
	// api is the collection's name in method names and permissions, if that differs from name.
	api string
}

func newOf[T any]() any { return new(T) }

var collections = []collection{
	{name: "networks", scope: global, new: newOf[compute.Network], usedBy: []string{"subnetworks", "firewalls", "routes", "routers", "instances", "instanceGroups", "forwardingRules"}},
	{name: "subnetworks", scope: regional, new: newOf[compute.Subnetwork], usedBy: []string{"instances", "forwardingRules", "addresses", "routers"}},
	{name: "firewalls", scope: global, new: newOf[compute.Firewall]},
	{name: "routes", scope: global, new: newOf[compute.Route]},
	{name: "routers", scope: regional, new: newOf[compute.Router]},
	{name: "addresses", scope: regional, new: newOf[compute.Address], usedBy: []string{"forwardingRules"}},
	{name: "forwardingRules", scope: regional, new: newOf[compute.ForwardingRule]},
	{name: "targetPools", scope: regional, new: newOf[compute.TargetPool], usedBy: []string{"forwardingRules", "instanceGroupManagers"}},
	{name: "backendServices", scope: regional, new: newOf[compute.BackendService], usedBy: []string{"forwardingRules"}, api: "regionBackendServices"},
	{name: "httpHealthChecks", scope: global, new: newOf[compute.HttpHealthCheck], usedBy: []string{"targetPools"}},
	{name: "healthChecks", scope: global, new: newOf[compute.HealthCheck], usedBy: []string{"backendServices"}},
	{name: "healthChecks", scope: regional, new: newOf[compute.HealthCheck], usedBy: []string{"backendServices"}, api: "regionHealthChecks"},
	{name: "instanceTemplates", scope: global, new: newOf[compute.InstanceTemplate], usedBy: []string{"instanceGroupManagers"}},
	{name: "instanceGroupManagers", scope: zonal, new: newOf[compute.InstanceGroupManager]},
	{name: "instanceGroups", scope: zonal, new: newOf[compute.InstanceGroup], usedBy: []string{"backendServices", "instanceGroupManagers"}},
	{name: "instances", scope: zonal, new: newOf[compute.Instance]},
	{name: "disks", scope: zonal, new: newOf[compute.Disk], usedBy: []string{"instances"}},
	{name: "snapshots", scope: global, new: newOf[compute.Snapshot]},
}

// collectionOf returns the collection of a path such as projects/P/global/networks/N, if the emulator has it.
func collectionOf(path string) (collection, bool) {
	parts := strings.Split(path, "/")
	i := slices.IndexFunc(collections, func(c collection) bool {
		return len(parts) == 4+len(strings.Split(string(c.scope), "/")) && c.name == parts[len(parts)-2] && strings.HasPrefix(string(c.scope), parts[2])
	})
	if i < 0 {
		return collection{}, false
	}
	return collections[i], true
}

// zoneLetters has the zones of each region.
var zoneLetters = map[string]string{
	"europe-west1": "bcd", "us-central1": "abcf", "us-east1": "bcd", "us-east4": "abc", "us-west1": "abc", "us-west2": "abc", "us-west3": "abc", "us-west4": "abc",
}

// regionOf returns the region of a zone, or "" for "".
func regionOf(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }
