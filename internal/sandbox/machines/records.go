package machines

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
)

// ipv6Address is from the range for documentation. The sandbox has no route to it.
const ipv6Address = "2001:db8::10"

// placeholderWait is how long kops gets to write its placeholders, which Terraform never does.
const placeholderWait = 10 * time.Second

var apiHosts = []string{"api", "api.internal", "kops-controller.internal"}

// assumePlaceholders adds one for each missing record, to the zone nearest above the cluster.
func (c *cluster) assumePlaceholders(zones []moto.Zone) {
	var home *moto.Zone
	for i, zone := range zones {
		if strings.HasSuffix("."+c.name, "."+strings.TrimSuffix(zone.Name, ".")) && (home == nil || len(zone.Name) > len(home.Name)) {
			home = &zones[i]
		}
	}
	for _, host := range apiHosts {
		name := host + "." + c.name + "."
		if home != nil && !slices.ContainsFunc(home.Records, func(r moto.Record) bool { return r.Name == name }) {
			home.Records = append(home.Records, moto.Record{Name: name, Type: "A", Values: []string{moto.PlaceholderIPv4}})
		}
	}
}

// syncDNS replaces the cluster's placeholder records, as its DNS add-on would.
func (c *cluster) syncDNS(ctx context.Context, members []machine) error {
	if c.dnsWritten || !c.due(c.fleet.Timeline.DNS) || c.fleet.Faults.Strikes(fault.DNSNeverWritten) {
		return nil
	}
	state, err := moto.ReadState(ctx)
	if err != nil {
		return err
	}
	plane := members[max(0, slices.IndexFunc(members, machine.isControlPlane))]
	onlyAAAA := c.fleet.Faults.Strikes(fault.DNSOnlyAAAA)
	if c.due(c.fleet.Timeline.DNS + placeholderWait) {
		c.assumePlaceholders(state.Zones)
	}
	for _, zone := range state.Zones {
		var changes []types.Change
		for _, r := range zone.Records {
			host, ours := strings.CutSuffix(r.Name, "."+c.name+".")
			switch {
			case !ours || !r.IsPlaceholder() || !slices.Contains(apiHosts, host):
			case r.Type == "AAAA" || host == "api" && onlyAAAA:
				changes = append(changes, upsert(r.Name, types.RRTypeAaaa, ipv6Address))
			case host == "api":
				changes = append(changes, upsert(r.Name, types.RRTypeA, cmp.Or(plane.PublicIP, plane.address)))
			default:
				changes = append(changes, upsert(r.Name, types.RRTypeA, plane.address))
			}
		}
		if len(changes) == 0 {
			continue
		}
		_, err := route53.NewFromConfig(moto.Config(c.first.Region)).ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
			HostedZoneId: aws.String(zone.ID), ChangeBatch: &types.ChangeBatch{Changes: changes},
		})
		if err != nil {
			return fmt.Errorf("writing DNS records: %w", err)
		}
		c.dnsWritten = !onlyAAAA
	}
	if c.dnsWritten {
		c.reach(DNSWritten)
	}
	return nil
}

func upsert(name string, kind types.RRType, value string) types.Change {
	return types.Change{Action: types.ChangeActionUpsert, ResourceRecordSet: &types.ResourceRecordSet{
		Name: aws.String(name), Type: kind, TTL: aws.Int64(60), ResourceRecords: []types.ResourceRecord{{Value: aws.String(value)}},
	}}
}
