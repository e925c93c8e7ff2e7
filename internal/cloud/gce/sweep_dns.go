package gce

import (
	"context"
	"slices"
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
		records, err := s.api.Records(ctx, s.Project, zone.Name, scope.Cluster)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			r := sweep.Resource{ID: zone.Name + "/" + record.Name + " " + record.Type, Delete: func(ctx context.Context) error {
				change := &dns.Change{Deletions: []*dns.ResourceRecordSet{record}}
				_, err := withRetries(ctx, s.api.DNS.Changes.Create(s.Project, zone.Name, change).Context(ctx).Do)
				return err
			}}
			if !ownsRecord(scope, record) {
				r.Problem, r.Unrelated = "nothing shows that the cluster wrote it", true
			}
			found = append(found, r)
		}
	}
	return found, nil
}

// ownsRecord takes the address records at kops' own host names if the spec says that the cluster has records, and
// otherwise only those that hold a placeholder or the cluster's addresses.
func ownsRecord(scope *sweep.Scope, record *dns.ResourceRecordSet) bool {
	if record.Type != "A" && record.Type != "AAAA" || len(record.Rrdatas) == 0 {
		return false
	}
	host := strings.TrimSuffix(record.Name, "."+scope.Cluster+".")
	pointsElsewhere := slices.ContainsFunc(record.Rrdatas, func(address string) bool { return !scope.Addresses[address] && !kops.IsPlaceholder(address) })
	return kops.IsHost(host) && (scope.DNS == sweep.DNSPublished || !pointsElsewhere)
}
