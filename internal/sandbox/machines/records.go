package machines

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// ipv6Address is in the range reserved for documentation. The sandbox has no route to it.
const ipv6Address = "2001:db8::10"

// placeholderWait is how long the cluster waits for kops to write its placeholder records. Terraform never writes them.
const placeholderWait = 10 * time.Second

var apiHosts = []string{"api", "api.internal", "kops-controller.internal"}

// assumePlaceholders adds a placeholder for each missing API record to the cluster's closest parent zone in zones.
func (c *cluster) assumePlaceholders(zones []emulated.Zone) {
	var home *emulated.Zone
	for i, zone := range zones {
		if strings.HasSuffix("."+c.name, "."+strings.TrimSuffix(zone.Name, ".")) && (home == nil || len(zone.Name) > len(home.Name)) {
			home = &zones[i]
		}
	}
	for _, host := range apiHosts {
		name := host + "." + c.name + "."
		if home != nil && !slices.ContainsFunc(home.Records, func(r emulated.Record) bool { return r.Name == name }) {
			home.Records = append(home.Records, emulated.Record{Name: name, Type: "A", Values: []string{emulated.PlaceholderIPv4}})
		}
	}
}

// syncDNS replaces the cluster's placeholder records, as its DNS add-on would.
func (c *cluster) syncDNS(ctx context.Context, members []machine) error {
	if c.dnsWritten || !c.due(c.fleet.Timeline.DNS) || c.fleet.Faults.Trigger(fault.DNSNeverWritten) {
		return nil
	}
	state, err := c.fleet.Cloud.ReadState(ctx)
	if err != nil {
		return err
	}
	plane := members[max(0, slices.IndexFunc(members, machine.isControlPlane))]
	onlyAAAA := c.fleet.Faults.Trigger(fault.DNSOnlyAAAA)
	if c.due(c.fleet.Timeline.DNS + placeholderWait) {
		c.assumePlaceholders(state.Zones)
	}
	for _, zone := range state.Zones {
		var changes []emulated.Record
		for _, r := range zone.Records {
			host, ours := strings.CutSuffix(r.Name, "."+c.name+".")
			switch {
			case !ours || !r.IsPlaceholder() || !slices.Contains(apiHosts, host):
			case r.Type == "AAAA" || host == "api" && onlyAAAA:
				changes = append(changes, record(r.Name, "AAAA", ipv6Address))
			case host == "api":
				changes = append(changes, record(r.Name, "A", cmp.Or(plane.PublicIP, plane.address)))
			default:
				changes = append(changes, record(r.Name, "A", plane.address))
			}
		}
		if len(changes) == 0 {
			continue
		}
		if err := c.fleet.Cloud.WriteRecords(ctx, c.first.Region, zone.ID, changes); err != nil {
			return fmt.Errorf("writing DNS records: %w", err)
		}
		c.dnsWritten = !onlyAAAA
	}
	if c.dnsWritten {
		c.reach(DNSWritten)
	}
	return nil
}

func record(name, kind, value string) emulated.Record {
	return emulated.Record{Name: name, Type: kind, TTL: 60, Values: []string{value}}
}
