package ready

import (
	"context"
	"errors"
	"net/netip"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// ErrNotAllowed means that the credentials lack the permission for a check. The gate then only warns.
var ErrNotAllowed = errors.New("not allowed to check")

// Machines tells the gates what the cloud has launched for one cluster.
type Machines interface {
	// GroupKind is the cloud's name for groups of machines, such as "Auto Scaling groups".
	GroupKind() string
	ListGroups(ctx context.Context) ([]MachineGroup, error)
	// ControlPlaneAddresses returns an address, public if it has one, of each running control-plane machine.
	ControlPlaneAddresses(ctx context.Context) ([]string, error)
}

// A MachineGroup is the cloud's side of one of kops' instance groups.
type MachineGroup struct {
	// Name is that of the instance group.
	Name            string
	Worker, Bastion bool
	Desired         int
	// Instances are the IDs of those that are starting or running.
	Instances []string
	// LaunchFailure describes the latest launch if that failed, and otherwise returns the zero value.
	LaunchFailure func(context.Context) LaunchFailure
}

// A LaunchFailure says why a group could not create a machine.
type LaunchFailure struct {
	// Message is the cloud's own.
	Message string
	// Permanent is set if every retry will fail too.
	Permanent bool
	// Quota is set if a quota is used up. The gate then gives up early.
	Quota bool
	// Lacks is set if the cloud is short of something, and says where.
	Lacks Lack
}

// Records reads the cloud's DNS service.
type Records interface {
	// Service is the name of that service, such as "Route 53".
	Service() string
	// ReadRecord returns what the public or the private zone holds for name.
	ReadRecord(ctx context.Context, name string, private bool) (Record, error)
}

// A Record is what a zone holds for one name.
type Record struct {
	// Zone is the name of that zone.
	Zone      string
	Addresses []netip.Addr
	// Indirect is set for an alias or a CNAME.
	Indirect bool
	// Owner is the ID under which external-dns has claimed the name, or "".
	Owner string
}

// ListingRoot returns the name beneath which a zone has name's records and, if name is the cluster's, its claims.
func ListingRoot(name, cluster string) string {
	if kops.InDomain(name, cluster) {
		return cluster
	}
	return name
}

// RecordIn returns what a zone's records hold for name.
func RecordIn(zone, name string, records []sweep.Record) Record {
	found := Record{Zone: zone, Owner: sweep.OwnerOf(name, records)}
	for _, record := range records {
		if record.Name != name {
			continue
		}
		found.Indirect = found.Indirect || record.Alias != "" || record.Type == "CNAME"
		for _, value := range record.Values {
			address, err := netip.ParseAddr(value)
			if err == nil {
				found.Addresses = append(found.Addresses, address)
			}
		}
	}
	return found
}
