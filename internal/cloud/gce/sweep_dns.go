package gce

import (
	"context"
	"strings"

	"google.golang.org/api/dns/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func (s *session) listRecords(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	if scope.DNS == sweep.DNSNone || kops.InDomain(scope.Cluster, kops.LocalDomain) {
		return nil, nil
	}
	zones, err := s.api.Zones(ctx, s.Project, scope.Cluster)
	if err != nil {
		return nil, err
	}
	for _, zone := range zones {
		sets, err := s.api.Records(ctx, s.Project, zone.Name, strings.TrimSuffix(zone.DnsName, "."))
		if err != nil {
			return nil, err
		}
		remove := func(ctx context.Context, indices []int) error {
			change := &dns.Change{}
			for _, i := range indices {
				change.Deletions = append(change.Deletions, sets[i])
			}
			_, err := withRetries(ctx, s.api.DNS.Changes.Create(s.Project, zone.Name, change).Context(ctx).Do)
			return err
		}
		found = append(found, scope.RecordResources(zone.Name, plainRecords(sets), remove)...)
	}
	return found, nil
}
