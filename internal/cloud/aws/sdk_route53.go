package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// bareName returns a DNS name in lower case without its final dot.
func bareName(name *string) string {
	return strings.ToLower(strings.TrimSuffix(aws.ToString(name), "."))
}

// HostedZones returns the hosted zones that could hold name, the most specific first.
func HostedZones(ctx context.Context, client *route53.Client, name string) ([]types.HostedZone, error) {
	zones, err := allPages(ctx, route53.NewListHostedZonesPaginator(client, &route53.ListHostedZonesInput{}),
		func(p *route53.ListHostedZonesOutput) []types.HostedZone { return p.HostedZones })
	zones = slices.DeleteFunc(zones, func(z types.HostedZone) bool { return !kops.InDomain(name, bareName(z.Name)) })
	slices.SortStableFunc(zones, func(a, b types.HostedZone) int { return len(*b.Name) - len(*a.Name) })
	return zones, err
}

// recordsBeneath returns a zone's records at name and beneath it. Route 53 sorts by
// reversed labels, so they lie together and the rest of the zone is not read.
func recordsBeneath(ctx context.Context, client *route53.Client, zoneID *string, name string) ([]types.ResourceRecordSet, error) {
	var records []types.ResourceRecordSet
	pages := route53.NewListResourceRecordSetsPaginator(client, &route53.ListResourceRecordSetsInput{HostedZoneId: zoneID, StartRecordName: &name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, record := range page.ResourceRecordSets {
			if kops.InDomain(bareName(record.Name), name) {
				records = append(records, record)
			} else if reversed(bareName(record.Name)) > reversed(name) {
				return records, nil
			}
		}
	}
	return records, nil
}

func reversed(name string) string {
	labels := strings.Split(name, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

func plainRecords(sets []types.ResourceRecordSet) (records []sweep.Record) {
	for _, set := range sets {
		record := sweep.Record{Name: bareName(set.Name), Type: string(set.Type), Set: aws.ToString(set.SetIdentifier)}
		record.Values = each(set.ResourceRecords, func(r types.ResourceRecord) *string { return r.Value })
		if set.AliasTarget != nil {
			record.Alias = strings.TrimPrefix(bareName(set.AliasTarget.DNSName), "dualstack.")
		}
		records = append(records, record)
	}
	return records
}
