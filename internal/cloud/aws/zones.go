package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// PickZones returns zones of one region that offer all the machine types. It skips a region that does not answer.
func (c *Cloud) PickZones(ctx context.Context, request cloud.ZoneRequest) ([]string, error) {
	wanted := slices.Compact(slices.Sorted(slices.Values(request.MachineTypes)))
	var failure error
	regions, where := usualRegions, "no region has"
	if request.InRegion != "" {
		regions, where = []string{request.InRegion}, request.InRegion+" does not have"
	}
	for _, region := range cloud.Shuffled(request, regions) {
		if !request.AllowsRegion(region) {
			continue
		}
		zones, err := c.zonesOffering(ctx, region, wanted)
		if picked := request.Pick(zones); picked != nil {
			return slices.Sorted(slices.Values(picked)), nil
		}
		if err != nil {
			failure = fmt.Errorf("asking %s: %w", region, err)
		}
		if ctx.Err() != nil {
			return nil, failure
		}
	}
	return nil, errors.Join(fmt.Errorf("%s %s with %s: check the machine types, or put --zones in --create-args",
		where, wording.Count(request.Count, "zone"), strings.Join(wanted, " and ")), failure)
}

func (c *Cloud) zonesOffering(ctx context.Context, region string, machineTypes []string) ([]string, error) {
	cfg, err := c.Config(ctx, region)
	if err != nil {
		return nil, err
	}
	offerings, err := allPages(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(ec2.NewFromConfig(cfg), &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone,
		Filters:      []types.Filter{{Name: aws.String("instance-type"), Values: machineTypes}},
	}), func(p *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
		return p.InstanceTypeOfferings
	})
	offered := map[string]int{}
	var zones []string
	for _, offering := range offerings {
		zone := aws.ToString(offering.Location)
		// Local and Wavelength zones have longer names, and lack services that kops needs.
		offered[zone]++
		if offered[zone] == len(machineTypes) && len(zone) == len(region)+1 {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones, err
}
