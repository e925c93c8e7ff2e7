package aws

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// checkHostedZone returns an error unless a hosted zone can hold the cluster's records.
// wanted is kops' --dns-zone: a zone's name or ID, or "". A denied call is only a warning.
func (i *inspector) checkHostedZone(ctx context.Context, wanted string) error {
	cfg, err := i.cloud.Config(ctx, "")
	if err != nil {
		return err
	}
	zones, err := HostedZones(ctx, route53.NewFromConfig(cfg), i.cluster.Name)
	if err != nil {
		err = fmt.Errorf("listing hosted zones: %w", err)
		if IsDenied(err) {
			return step.Warn(err)
		}
		return err
	}
	for _, zone := range zones {
		if wanted == "" || bareName(zone.Name) == bareName(&wanted) || strings.HasSuffix("/"+aws.ToString(zone.Id), "/"+strings.TrimPrefix(wanted, "/")) {
			return nil
		}
	}
	return failure.Cause{Rule: failure.HostedZone, Key: i.cluster.Name}.Errorf(
		"no Route 53 hosted zone in this account holds %s: set KOPS_DNS_DOMAIN to a zone that you own, or put --dns=none in --create-args", i.cluster.Name)
}

// Service implements ready.Records.
func (*inspector) Service() string { return "Route 53" }

// ReadRecord implements ready.Records. It looks the zone up only once.
func (i *inspector) ReadRecord(ctx context.Context, name string, private bool) (ready.Record, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return ready.Record{}, err
	}
	client := route53.NewFromConfig(cfg)
	if i.zone.Id == nil {
		zones, err := HostedZones(ctx, client, name)
		if err != nil {
			return ready.Record{}, gateError("listing hosted zones", err)
		}
		if len(zones) == 0 {
			return ready.Record{}, fmt.Errorf("%w: no hosted zone in this account holds %s", ready.ErrNotAllowed, name)
		}
		i.zone = zones[max(0, slices.IndexFunc(zones, func(z types.HostedZone) bool { return (z.Config != nil && z.Config.PrivateZone) == private }))]
	}
	zone := bareName(i.zone.Name)
	sets, err := recordsBeneath(ctx, client, i.zone.Id, ready.ListingRoot(name, i.cluster.Name))
	if err != nil {
		return ready.Record{Zone: zone}, gateError("listing DNS records", err)
	}
	return ready.RecordIn(zone, name, plainRecords(sets)), nil
}
