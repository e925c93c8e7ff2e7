package aws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

func TestFleetErrorIsClassifiedByItsMessage(t *testing.T) {
	const (
		code         = "Could not launch Spot Instances. InvalidFleetConfiguration - "
		notHere      = code + "Your requested instance type (c5.large) is not supported in your requested Availability Zone (us-east-1e)."
		architecture = code + "The architecture 'x86_64' of the specified instance type does not match the architecture 'arm64' of the specified AMI."
		bootMode     = code + "The instance type does not support the boot mode of the AMI."
		noImage      = code + "The image id '[ami-1]' does not exist."
	)
	one, many := make([]types.LaunchTemplateOverrides, 1), make([]types.LaunchTemplateOverrides, 13)
	byAttributes := []types.LaunchTemplateOverrides{{InstanceRequirements: &types.InstanceRequirements{}}}
	for name, c := range map[string]struct {
		reason    string
		overrides []types.LaunchTemplateOverrides
		zones     int
		want      bool
	}{
		"the only pairing":         {notHere, one, 1, true},
		"other zones":              {notHere, one, 3, false},
		"other types":              {notHere, many, 1, false},
		"other types and zones":    {notHere, many, 3, false},
		"types by attributes":      {notHere, byAttributes, 1, false},
		"the only architecture":    {architecture, one, 3, true},
		"another type may fit":     {architecture, many, 1, false},
		"another type may boot":    {bootMode, many, 1, false},
		"no type has the image":    {noImage, many, 3, true},
		"words that are not known": {code + "Something else.", one, 1, false},
	} {
		group := types.AutoScalingGroup{
			AvailabilityZones:    make([]string, c.zones),
			MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{Overrides: c.overrides}},
		}
		if got := isPermanent(c.reason, group); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestWhichLaunchFailuresArePermanent(t *testing.T) {
	const notHere = "Your requested instance type (c6g.large) is not supported in your requested Availability Zone (us-east-1e)."
	one, two := types.AutoScalingGroup{AvailabilityZones: []string{"a"}}, types.AutoScalingGroup{AvailabilityZones: []string{"a", "b"}}
	for reason, want := range map[string]bool{
		"The image id '[ami-1]' does not exist. Launching EC2 instance failed.": true, notHere: true,
		"We currently do not have sufficient c5.large capacity in the Availability Zone you requested":        false,
		"Value (nodes.c) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name": false, "": false,
	} {
		if isPermanent(reason, one) != want {
			t.Errorf("%q: want %t", reason, want)
		}
	}
	if isPermanent(notHere, two) {
		t.Error("another zone might have the type")
	}
}

func TestWhatALaunchLacks(t *testing.T) {
	const spot = "Could not launch Spot Instances. "
	for message, want := range map[string]ready.Lack{
		"We currently do not have sufficient c5.large capacity in the Availability Zone you requested (us-east-1a).":  ready.ZoneCapacity,
		"Your requested instance type (t3.medium) is not supported in your requested Availability Zone (us-east-1e).": ready.ZoneCapacity,
		spot + "InsufficientInstanceCapacity - There is no Spot capacity available that matches your request.":        ready.ZoneCapacity,
		spot + "UnfulfillableCapacity - Unable to fulfill capacity due to your request configuration.":                ready.ZoneCapacity,
		"You have requested more vCPU capacity than your current vCPU limit of 32 allows for the instance bucket":     ready.RegionQuota,
		"Max spot instance count exceeded. Launching EC2 instance failed.":                                            ready.RegionQuota,
		"Insufficient capacity. Launching EC2 instance failed.":                                                       ready.ZoneCapacity,
		"Client.VolumeLimitExceeded: Volume limit exceeded":                                                           ready.RegionQuota,
		"The requested configuration is currently not supported.":                                                     ready.NoLack,
		"Request limit exceeded. RequestLimitExceeded":                                                                ready.NoLack,
		"The image id '[ami-1]' does not exist.":                                                                      ready.NoLack,
	} {
		if got := lackIn(message); got != want {
			t.Errorf("%q: got %d, want %d", message, got, want)
		}
	}
}
