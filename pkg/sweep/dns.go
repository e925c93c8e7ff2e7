package sweep

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
)

var (
	// kopsHost matches the names that kops itself publishes beneath a cluster's.
	kopsHost = regexp.MustCompile(`^(api|bastion|(api|kops-controller|etcd-[a-z0-9-]+)\.internal)$`)
	// external-dns claims a name with a TXT record at that name, or at TYPE-name.
	claimOwner  = regexp.MustCompile(`heritage=external-dns,external-dns/owner=([^,"]+)`)
	claimPrefix = regexp.MustCompile(`^(a|aaaa|cname)-`)
)

// listRecords gives one resource for each name, so that an address and the claim that vouches for it go together.
func listRecords(ctx context.Context, s *scope) ([]Resource, error) {
	if awsx.Beneath(s.Cluster, "k8s.local") {
		return nil, nil
	}
	client := route53.NewFromConfig(s.cfg)
	zones, err := awsx.Zones(ctx, client, s.Cluster)
	if err != nil {
		return nil, err
	}
	var found []Resource
	for _, zone := range zones {
		records, err := awsx.Records(ctx, client, zone.Id, s.Cluster)
		if err != nil {
			return nil, err
		}
		for name, records := range ownRecords(records, s.Cluster) {
			var changes []types.Change
			for _, record := range records {
				changes = append(changes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: &record})
			}
			id := name + " in " + strings.TrimPrefix(aws.ToString(zone.Id), "/hostedzone/")
			found = append(found, Resource{ID: id, remove: func(ctx context.Context) error {
				return awsx.Err(client.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
					HostedZoneId: zone.Id, ChangeBatch: &types.ChangeBatch{Changes: changes},
				}))
			}})
		}
	}
	return found, nil
}

// ownRecords picks, by name, the records that kops publishes for cluster or
// that its external-dns has claimed, unless another's has claimed them too.
func ownRecords(records []types.ResourceRecordSet, cluster string) map[string][]types.ResourceRecordSet {
	byName, ours, theirs := map[string][]types.ResourceRecordSet{}, map[string]bool{}, map[string]bool{}
	for _, record := range records {
		name := awsx.Bare(record.Name)
		if record.Type == types.RRTypeTxt {
			m := claimOwner.FindStringSubmatch(strings.Join(each(record.ResourceRecords, func(r types.ResourceRecord) *string { return r.Value }), ""))
			if m == nil {
				continue
			}
			name = claimPrefix.ReplaceAllString(name, "")
			ours[name], theirs[name] = ours[name] || m[1] == "kops-"+cluster, theirs[name] || m[1] != "kops-"+cluster
		} else if !slices.Contains([]types.RRType{types.RRTypeA, types.RRTypeAaaa, types.RRTypeCname}, record.Type) {
			continue
		}
		byName[name] = append(byName[name], record)
	}
	// A cluster called internal.CLUSTER has this one's internal name as its public one.
	if byName["api.internal.internal."+cluster] != nil {
		theirs["api.internal."+cluster] = true
	}
	for name := range byName {
		host, _ := strings.CutSuffix(name, "."+cluster)
		if theirs[name] || !ours[name] && !kopsHost.MatchString(host) {
			delete(byName, name)
		}
	}
	return byName
}
