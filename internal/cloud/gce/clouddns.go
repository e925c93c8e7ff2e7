package gce

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/api/dns/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

// Service implements ready.Records.
func (inspector) Service() string { return "Cloud DNS" }

// ReadRecord implements ready.Records. It reads the most specific zone of the wanted visibility.
func (i inspector) ReadRecord(ctx context.Context, name string, private bool) (found ready.Record, err error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return found, err
	}
	zones, err := api.Zones(ctx, i.cluster.Project, name)
	if err != nil {
		return found, gateError("listing managed zones", err)
	}
	if len(zones) == 0 {
		return found, fmt.Errorf("%w: no managed zone in the project holds %s", ready.ErrNotAllowed, name)
	}
	slices.SortStableFunc(zones, func(a, b *dns.ManagedZone) int { return len(b.DnsName) - len(a.DnsName) })
	zone := zones[max(0, slices.IndexFunc(zones, func(z *dns.ManagedZone) bool { return (z.Visibility == "private") == private }))]
	found.Zone = strings.TrimSuffix(zone.DnsName, ".")
	records, err := api.Records(ctx, i.cluster.Project, zone.Name, name)
	for _, record := range records {
		if record.Name != name+"." {
			continue
		}
		found.Indirect = found.Indirect || record.Type == "CNAME" || record.RoutingPolicy != nil
		for _, value := range record.Rrdatas {
			if address, err := netip.ParseAddr(value); err == nil {
				found.Addresses = append(found.Addresses, address)
			}
		}
	}
	return found, gateError("listing DNS records", err)
}

// DNSRecords implements dump.Cloud.
func (i inspector) DNSRecords(ctx context.Context) (lines []string, err error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	zones, err := api.Zones(ctx, i.cluster.Project, i.cluster.Name)
	for _, zone := range zones {
		records, listErr := api.Records(ctx, i.cluster.Project, zone.Name, i.cluster.Name)
		for _, record := range records {
			lines = append(lines, fmt.Sprintf("%s %d %s %s", record.Name, record.Ttl, record.Type, strings.Join(record.Rrdatas, " ")))
		}
		err = errors.Join(err, listErr)
	}
	return lines, err
}
