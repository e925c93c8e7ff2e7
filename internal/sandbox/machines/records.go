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

// syncDNS points the cluster's records at its control-plane machines, unless its real DNS add-on does: first in place
// of the placeholders, and again whenever those machines change.
func (c *cluster) syncDNS(ctx context.Context, members []machine) error {
	planes := slices.DeleteFunc(slices.Clone(members), func(m machine) bool { return !c.serves(m) })
	if len(planes) > 1 {
		c.share(addressesFor("api", planes))
	}
	if c.realDNS != nil {
		return c.syncRealDNS(ctx, planes)
	}
	outdated := len(c.inDNS) > 0 && !slices.EqualFunc(c.inDNS, planes, machine.is)
	if c.dnsWritten && !outdated || !c.due(c.fleet.Timeline.DNS) || c.fleet.Faults.Trigger(fault.DNSNeverWritten) {
		return nil
	}
	state, err := c.fleet.Cloud.ReadState(ctx)
	if err != nil {
		return err
	}
	onlyAAAA := c.fleet.Faults.Trigger(fault.DNSOnlyAAAA)
	if !c.dnsWritten && c.due(c.fleet.Timeline.DNS+placeholderWait) {
		c.assumePlaceholders(state.Zones)
	}
	for _, zone := range state.Zones {
		var changes []emulated.Record
		for _, r := range zone.Records {
			host, ours := strings.CutSuffix(r.Name, "."+c.name+".")
			written := len(c.inDNS) > 0 && slices.Equal(r.Values, addressesFor(host, c.inDNS))
			switch {
			case !ours || !r.IsPlaceholder() && !written || !slices.Contains(apiHosts, host):
			case r.Type == "AAAA" || host == "api" && onlyAAAA:
				changes = append(changes, c.recordsOf(r.Name, "AAAA", ipv6Address)...)
			default:
				changes = append(changes, c.recordsOf(r.Name, "A", addressesFor(host, planes)...)...)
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
		c.inDNS = planes
		c.reach(DNSWritten)
	}
	return nil
}

// addressesFor returns the addresses of machines for one of apiHosts.
func addressesFor(host string, planes []machine) (addresses []string) {
	for _, m := range planes {
		if host == "api" {
			addresses = append(addresses, cmp.Or(m.PublicIP, m.address))
		} else {
			addresses = append(addresses, m.address)
		}
	}
	return addresses
}

// share lets each of these addresses stand for the whole control plane.
func (c *cluster) share(addresses []string) {
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	c.shared = slices.Compact(slices.Sorted(slices.Values(append(c.shared, addresses...))))
}

// recordsOf returns what the cluster's add-on writes for an address record. external-dns adds claims in two forms,
// but has no older form for AAAA.
func (c *cluster) recordsOf(name, kind string, values ...string) []emulated.Record {
	if c.dnsAddOn != externalDNS {
		return []emulated.Record{{Name: name, Type: kind, TTL: 60, Values: values}}
	}
	const ttl = 300
	claim := []string{`"heritage=external-dns,external-dns/owner=kops-` + c.name + `"`}
	records := []emulated.Record{
		{Name: name, Type: kind, TTL: ttl, Values: values},
		{Name: strings.ToLower(kind) + "-" + name, Type: "TXT", TTL: ttl, Values: claim},
	}
	if kind == "A" {
		records = append(records, emulated.Record{Name: name, Type: "TXT", TTL: ttl, Values: claim})
	}
	return records
}
