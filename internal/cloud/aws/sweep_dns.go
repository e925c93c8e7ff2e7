package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type recordsByName map[string][]types.ResourceRecordSet

// listRecords returns one resource for each name, so that an address record and its TXT claim are deleted together.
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
		records, err := recordsBeneath(ctx, client, zone.Id, s.Cluster)
		if err != nil {
			return nil, err
		}
		in := " in " + strings.TrimPrefix(aws.ToString(zone.Id), "/hostedzone/")
		owned, kept := s.sortRecords(records)
		for name, records := range owned {
			var changes []types.Change
			for _, record := range records {
				changes = append(changes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: &record})
			}
			found = append(found, sweep.Resource{ID: name + in, Delete: func(ctx context.Context) error {
				return ErrorOf(client.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
					HostedZoneId: zone.Id, ChangeBatch: &types.ChangeBatch{Changes: changes},
				}))
			}})
		}
		for _, name := range slices.Sorted(maps.Keys(kept)) {
			found = append(found, unrelated(sweep.Resource{ID: name + in}, "nothing shows that the cluster wrote this "+string(kept[name][0].Type)+" record"))
		}
	}
	return found, nil
}

// sortRecords returns the cluster's records, and the others that lie at one of kops' host names or under a
// claim that can be read in two ways.
func (s *scope) sortRecords(records []types.ResourceRecordSet) (owned, kept recordsByName) {
	zone := newRegistry(records)
	ours, theirs, unclear := map[string][]claim{}, map[string]bool{}, map[string]bool{}
	for name := range zone.claims {
		for _, c := range zone.claimsAt(name) {
			switch {
			case c.owner != "kops-"+s.Cluster:
				_, base := splitClaimName(name)
				theirs[name], theirs[base] = true, true
			case c.host == "":
				unclear[name] = true
			default:
				ours[c.host] = append(ours[c.host], c)
			}
		}
	}
	// api.internal.CLUSTER is also the public API name of a cluster called internal.CLUSTER.
	if zone.hasAny("api.internal.internal." + s.Cluster) {
		theirs["api.internal."+s.Cluster] = true
	}
	owned, kept = recordsByName{}, recordsByName{}
	for name, claims := range ours {
		for _, c := range claims {
			if !theirs[name] {
				owned[name] = append(owned[name], c.record)
			}
		}
	}
	for name, addresses := range zone.addresses {
		atKopsHost := kops.IsHost(strings.TrimSuffix(name, "."+s.Cluster))
		byKops := atKopsHost && (len(ours[name]) > 0 || slices.ContainsFunc(addresses, s.kopsWrote))
		for _, record := range addresses {
			claimed := slices.ContainsFunc(ours[name], func(c claim) bool { return c.covers(record) })
			switch {
			case !theirs[name] && (byKops || claimed):
				owned[name] = append(owned[name], record)
			case atKopsHost || unclear[name]:
				kept[name] = append(kept[name], record)
			}
		}
	}
	return owned, kept
}

// kopsWrote reports whether a record at one of kops' host names is the cluster's. kops writes no CNAME.
func (s *scope) kopsWrote(record types.ResourceRecordSet) bool {
	if record.Type == types.RRTypeCname {
		return false
	}
	targets := values(record)
	if alias := record.AliasTarget; alias != nil {
		targets = append(targets, strings.TrimPrefix(bareName(alias.DNSName), "dualstack."))
	}
	return s.DNS == sweep.DNSPublished || slices.ContainsFunc(targets, func(target string) bool {
		return s.Addresses[target] || kops.IsPlaceholder(target)
	})
}

func values(record types.ResourceRecordSet) []string {
	return each(record.ResourceRecords, func(r types.ResourceRecord) *string { return r.Value })
}
