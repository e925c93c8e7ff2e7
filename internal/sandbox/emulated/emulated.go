// Package emulated defines the types through which the rest of the sandbox reads an emulated cloud.
package emulated

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A Cloud is what the simulated machines need from an emulator.
type Cloud interface {
	ReadState(ctx context.Context) (State, error)
	// ReadFile returns an object from a state store. region is the region of the machine that reads it.
	ReadFile(ctx context.Context, region, url string) ([]byte, error)
	// WriteRecords creates or replaces records in a zone.
	WriteRecords(ctx context.Context, region, zoneID string, records []Record) error
	// Reclaim warns that the cloud wants an instance back, and takes it after notice. Its group launches another.
	Reclaim(ctx context.Context, instance Instance, notice time.Duration) error
}

// State is the part of the account that the simulated machines and DNS act on.
type State struct {
	Instances []Instance
	// Groups counts the groups of machines.
	Groups int
	// Balancers maps each load balancer's DNS name or address to its cluster.
	Balancers map[string]string
	Zones     []Zone
}

// An Instance is a cloud instance that has not terminated.
type Instance struct {
	ID, Region, Zone, State string
	PublicIP, PrivateIP     string
	Arch, ProviderID        string
	// SSHUser is "" if the machine accepts its key for any user.
	SSHUser, SSHKey string
	// Cluster and Group are kops' names. Role is "control-plane", "api-server", "node", or "" for a machine that joins no cluster.
	Cluster, Group, Role string
	// ConfigBase is the cluster's path in the state store. It is set for control-plane machines.
	ConfigBase string
	// ConfigHash is the NodeupConfigHash in its user data: the hash of its group's configuration in the state store.
	ConfigHash string
	// Template names the launch template's version, or the instance template, that it began with.
	Template string
	// BootID differs between an instance and a replacement that has the same ID.
	BootID string
}

// RoleOf returns an Instance's Role from its tags. prefix starts the key of each role's tag.
func RoleOf(tags map[string]string, prefix string) string {
	for _, r := range [][2]string{{"master", "control-plane"}, {"control-plane", "control-plane"}, {"apiserver", "api-server"}, {"node", "node"}} {
		if tags[prefix+r[0]] != "" {
			return r[1]
		}
	}
	return ""
}

// A Zone is a DNS zone.
type Zone struct {
	ID, Name string
	Records  []Record
}

// A Record is a DNS record set. Its name ends with a dot.
type Record struct {
	Name, Type, Alias string
	TTL               uint32
	Values            []string
}

// A Resource is one thing in the account.
type Resource struct {
	Kind   string `json:"kind"`
	Region string `json:"region,omitempty"`
	ID     string `json:"id"`
}

func (r Resource) String() string { return strings.TrimSpace(r.Kind + " " + r.ID + " " + r.Region) }

// The addresses that kops publishes until the cluster writes its own.
const (
	PlaceholderIPv4 = "203.0.113.123"
	PlaceholderIPv6 = "fd00:dead:add::"
)

// IsPlaceholder reports whether the record still holds kops' placeholder.
func (r Record) IsPlaceholder() bool {
	return slices.Contains(r.Values, PlaceholderIPv4) || slices.Contains(r.Values, PlaceholderIPv6)
}
