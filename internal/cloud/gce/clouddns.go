package gce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/api/dns/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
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
	sets, err := api.Records(ctx, i.cluster.Project, zone.Name, ready.ListingRoot(name, i.cluster.Name))
	found = ready.RecordIn(strings.TrimSuffix(zone.DnsName, "."), name, plainRecords(sets))
	isRouted := func(set *dns.ResourceRecordSet) bool { return set.Name == name+"." && set.RoutingPolicy != nil }
	found.Indirect = found.Indirect || slices.ContainsFunc(sets, isRouted)
	return found, gateError("listing DNS records", err)
}

func plainRecords(sets []*dns.ResourceRecordSet) (records []sweep.Record) {
	for _, set := range sets {
		records = append(records, sweep.Record{Name: strings.ToLower(strings.TrimSuffix(set.Name, ".")), Type: set.Type, Values: set.Rrdatas})
	}
	return records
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
