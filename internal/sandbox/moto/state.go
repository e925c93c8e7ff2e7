package moto

import (
	"context"
	"slices"
	"strings"
)

// State is the part of the account that the simulated machines and DNS act on.
type State struct {
	Instances []Instance
	// Groups counts the Auto Scaling groups.
	Groups int
	// Balancers maps each load balancer's DNS name to its cluster.
	Balancers map[string]string
	Zones     []Zone
}

// An Instance is one that has not terminated.
type Instance struct {
	ID, Region, Zone, State string
	PublicIP, PrivateIP     string
	Arch, ImageOwner        string
	SSHKey                  string
	// ConfigBase is the cluster's place in the state store, for control-plane machines.
	ConfigBase string
	Tags       map[string]string
}

// A Zone is a Route 53 hosted zone.
type Zone struct {
	ID, Name string
	Records  []Record
}

// A Record is a Route 53 record set. Its name ends with a dot.
type Record struct {
	Name, Type, Alias string
	TTL               uint32
	Values            []string
}

// ReadState returns the present state.
func ReadState(ctx context.Context) (State, error) {
	var state State
	err := call(ctx, "state", nil, &state)
	return state, err
}

// A Resource is one thing in the account.
type Resource struct {
	Kind   string `json:"kind"`
	Region string `json:"region,omitempty"`
	ID     string `json:"id"`
}

func (r Resource) String() string { return strings.TrimSpace(r.Kind + " " + r.ID + " " + r.Region) }

// Inventory lists everything in the account, sorted.
func Inventory(ctx context.Context) ([]Resource, error) {
	var resources []Resource
	err := call(ctx, "inventory", nil, &resources)
	slices.SortFunc(resources, func(a, b Resource) int { return strings.Compare(a.String(), b.String()) })
	return resources, err
}

// The addresses that kops publishes until the cluster writes its own.
const (
	PlaceholderIPv4 = "203.0.113.123"
	PlaceholderIPv6 = "fd00:dead:add::"
)

// IsPlaceholder reports whether the record still holds kops' placeholder.
func (r Record) IsPlaceholder() bool {
	return slices.Contains(r.Values, PlaceholderIPv4) || slices.Contains(r.Values, PlaceholderIPv6)
}
