package digitalocean

import (
	"context"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A zone is a domain. Each of its records has one value, and the ID at the same index.
type zone struct {
	name    string
	records []sweep.Record
	ids     []int
}

// zonesOf returns the domains that hold the cluster's name.
func (s *sweeper) zonesOf(ctx context.Context, cluster string) (zones []zone, err error) {
	api, err := s.api()
	if err != nil || kops.InDomain(cluster, kops.LocalDomain) {
		return nil, err
	}
	domains, err := allPages(ctx, api.Domains.List)
	for _, domain := range domains {
		if !kops.InDomain(cluster, domain.Name) {
			continue
		}
		records, err := allPages(ctx, func(ctx context.Context, options *godo.ListOptions) ([]godo.DomainRecord, *godo.Response, error) {
			return api.Domains.Records(ctx, domain.Name, options)
		})
		if err != nil {
			return nil, err
		}
		z := zone{name: domain.Name}
		for _, record := range records {
			name := strings.TrimPrefix(strings.ToLower(record.Name)+"."+domain.Name, "@.")
			z.records = append(z.records, sweep.Record{Name: name, Type: record.Type, Values: []string{record.Data}})
			z.ids = append(z.ids, record.ID)
		}
		zones = append(zones, z)
	}
	return zones, err
}

func (s *sweeper) listRecords(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
	if scope.DNS == sweep.DNSNone {
		return nil, nil
	}
	zones, err := s.zonesOf(ctx, scope.Cluster)
	for _, z := range zones {
		remove := func(ctx context.Context, indices []int) error {
			api, _ := s.api() // It has listed the records.
			for _, i := range indices {
				if _, err := api.Domains.DeleteRecord(ctx, z.name, z.ids[i]); err != nil {
					return err
				}
			}
			return nil
		}
		found = append(found, scope.RecordResources(z.name, z.records, remove)...)
	}
	return found, err
}

// othersRecords returns the A records that kops would delete because their names end with the cluster's, except those
// of kops' own hosts.
func (s *sweeper) othersRecords(ctx context.Context, cluster string) (names []string, err error) {
	zones, err := s.zonesOf(ctx, cluster)
	for _, z := range zones {
		for _, record := range z.records {
			label, isBeneath := strings.CutSuffix(record.Name, "."+cluster)
			isOwn := isBeneath && kops.IsHost(label)
			if record.Type == "A" && strings.HasSuffix(record.Name, cluster) && !isOwn {
				names = append(names, record.String())
			}
		}
	}
	return names, err
}
