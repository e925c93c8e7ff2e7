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

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

// usualRegions are where runs go when the job names no zones. They are upstream's too.
var usualRegions = []string{
	"ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1", "eu-central-1",
	"eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1", "us-east-1", "us-east-2", "us-west-2",
}

// PickZones returns zones of one region that offer all the machine types. A region that does not answer is passed over.
func (c *Cloud) PickZones(ctx context.Context, request cloud.ZoneRequest) ([]string, error) {
	wanted := slices.Compact(slices.Sorted(slices.Values(request.MachineTypes)))
	var failure error
	for _, region := range cloud.Shuffled(request, usualRegions) {
		zones, err := c.zonesOffering(ctx, region, wanted)
		if len(zones) >= request.Count {
			return slices.Sorted(slices.Values(cloud.Shuffled(request, zones)[:request.Count])), nil
		}
		if err != nil {
			failure = fmt.Errorf("asking %s: %w", region, err)
		}
		if ctx.Err() != nil {
			return nil, failure
		}
	}
	return nil, errors.Join(fmt.Errorf("no region has %d zones that offer %s: check the machine types, or put --zones in --create-args",
		request.Count, strings.Join(wanted, " and ")), failure)
}

func (c *Cloud) zonesOffering(ctx context.Context, region string, machineTypes []string) ([]string, error) {
	cfg, err := c.Config(ctx, region)
	if err != nil {
		return nil, err
	}
	offerings, err := awsx.All(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(ec2.NewFromConfig(cfg), &ec2.DescribeInstanceTypeOfferingsInput{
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
		if offered[zone]++; offered[zone] == len(machineTypes) && len(zone) == len(region)+1 {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return zones, err
}

// EnabledRegions returns the regions that the account can use.
func (c *Cloud) EnabledRegions(ctx context.Context) ([]string, error) {
	cfg, err := c.Config(ctx, "")
	if err != nil {
		return nil, err
	}
	out, err := ec2.NewFromConfig(cfg).DescribeRegions(ctx, &ec2.DescribeRegionsInput{})
	if err != nil {
		return nil, fmt.Errorf("listing regions: %w", err)
	}
	var regions []string
	for _, region := range out.Regions {
		if aws.ToString(region.OptInStatus) != "not-opted-in" {
			regions = append(regions, aws.ToString(region.RegionName))
		}
	}
	return regions, nil
}
