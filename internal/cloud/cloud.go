// Package cloud defines what the verbs need from a cloud, besides kops. A verb asks
// for a trait or a capability, and never for the cloud's name.
package cloud

import (
	"context"
	"fmt"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Cloud is one provider. Its constructor, and the methods that take no context, have no side effects.
type Cloud interface {
	Traits() Traits
	// Capabilities returns the optional operations, bound to one cluster.
	Capabilities(cluster Cluster) Capabilities
	// Defaults are the flags of `kops create cluster` that apply unless the job gives its own.
	Defaults(arch, project string) kops.Flags
	// Stores returns the default stores, for a job that names none.
	Stores(names StoreNames) Stores
	PickZones(ctx context.Context, request ZoneRequest) ([]string, error)
	// CreateStore creates a store. It may be called again for a store that it has created.
	CreateStore(ctx context.Context, store Store, cluster Cluster) error
	// StoreIsGone reports whether the cloud confirms that a store does not exist.
	StoreIsGone(ctx context.Context, url string) (bool, error)
}

// Capabilities are the operations that only some clouds offer. A nil field means that this one does not.
type Capabilities struct {
	// CheckCredentials fails if the credentials do not work. expired reports whether they have expired.
	CheckCredentials func(ctx context.Context) (expired bool, err error)
	// CheckHostedZone fails if no DNS zone can hold the cluster's records. wanted is kops' --dns-zone, or "".
	CheckHostedZone func(ctx context.Context, wanted string) error
	// ConfiguredRegion returns the region that Traits.RegionSetting names, or "".
	ConfiguredRegion func(ctx context.Context) (string, error)
	// Zones lists the zones that exist. A cloud on which kops refuses an unknown zone in time need not have it.
	Zones func(ctx context.Context) ([]string, error)
	// StoreIsFree reports whether the run may use the store: it does not exist, or an earlier run created it
	// for this cluster.
	StoreIsFree func(ctx context.Context, url string) (bool, error)
	// DeleteStaging deletes the bucket that a run created for the cluster's build. A missing bucket is not an error.
	DeleteStaging func(ctx context.Context, url string) error
	// Sweeper finds and deletes resources without kops. Every cloud has one, at the latest once the run has a project.
	Sweeper sweep.Provider
	// Proofs returns the resources that the Sweeper has shown to be the cluster's through others, which kops may delete first.
	Proofs func() []string
	// Machines and Records are used by the readiness gates.
	Machines ready.Machines
	Records  ready.Records
	// Diagnostics is used by the dump.
	Diagnostics dump.Cloud
	// Agent lets the dump reach a machine without SSH.
	Agent dump.Agent
	// SendKey lets the dump log in to a machine that was launched without the key.
	SendKey dump.KeySender
	// Stops tells the monitor why a machine went.
	Stops monitor.Stops
	// Instances lists the cluster's running machines.
	Instances func(ctx context.Context) ([]Instance, error)
	// HourlyPrice returns the instances' total on-demand price in US dollars. It fails unless each has exactly one price.
	HourlyPrice func(ctx context.Context, instances []Instance) (float64, error)
}

// A Cluster is what a run knows of its cluster. Any field but Name may be empty.
type Cluster struct {
	Name, Project, Region string
	// Account is the one that the job or the record names, on a cloud whose credentials do not.
	Account string
	// Network and Subnets are the existing ones that the job gave.
	Network string
	Subnets []string
	RunInfo owner.RunInfo
	// HasBegun is set once that run has written the spec.
	HasBegun bool
	// Stores are the URLs of its stores, and OwnStores those that the run creates.
	Stores, OwnStores []string
	// Proofs are what Capabilities.Proofs returned in an earlier call, and ProvedRun is the run of that call.
	Proofs    []string
	ProvedRun owner.RunInfo
}

// SettingError says that a variable or a flag for the cloud is missing or wrong.
func SettingError(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	return failure.Cause{Rule: failure.CloudSetting, Key: text}.Errorf("%s", text)
}
