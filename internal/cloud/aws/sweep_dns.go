package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func listRecords(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	if s.DNS == sweep.DNSNone || kops.InDomain(s.Cluster, kops.LocalDomain) {
		return nil, nil
	}
	client := route53.NewFromConfig(s.cfg)
	zones, err := HostedZones(ctx, client, s.Cluster)
	if err != nil {
		return nil, err
	}
	var found []sweep.Resource
	for _, zone := range zones {
		sets, err := s.readZone(ctx, client, zone)
		if err != nil {
			return nil, err
		}
		remove := func(ctx context.Context, indices []int) error {
			batch := &types.ChangeBatch{}
			for _, i := range indices {
				batch.Changes = append(batch.Changes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: &sets[i]})
			}
			return ErrorOf(client.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{HostedZoneId: zone.Id, ChangeBatch: batch}))
		}
		found = append(found, s.RecordResources(strings.TrimPrefix(aws.ToString(zone.Id), "/hostedzone/"), plainRecords(sets), remove)...)
	}
	return found, nil
}

// readZone reads the whole zone only for a cluster with external-dns, since that takes a call for every 300 records.
func (s *scope) readZone(ctx context.Context, client *route53.Client, zone types.HostedZone) ([]types.ResourceRecordSet, error) {
	if !s.Claimed {
		sets, err := recordsBeneath(ctx, client, zone.Id, s.Cluster)
		s.NoteClaims(plainRecords(sets))
		if !s.Claimed {
			return sets, err
		}
	}
	return recordsBeneath(ctx, client, zone.Id, bareName(zone.Name))
}
