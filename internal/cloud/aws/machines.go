package aws

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

// These match Auto Scaling's messages for a launch that cannot succeed, grouped by the setting that is wrong.
// The error code in the message does not help: InvalidFleetConfiguration is also used when one zone lacks one
// type.
var (
	badImage   = regexp.MustCompile(`(?i)image id .* does not exist|InvalidAMIID|AMI .*(is invalid|not available|deregistered)|AWS Marketplace product|smaller than snapshot`)
	badType    = regexp.MustCompile(`(?i)does not match the architecture|boot mode|Marketplace product is not supported`)
	badPairing = regexp.MustCompile(`(?i)is not supported in your requested Availability Zone|requested configuration is currently not supported`)
)

// These match the messages for a launch that could succeed elsewhere. Auto Scaling gives the error code only for some launches,
// such as those of Spot Instances. Each of these quotas is counted by region.
var (
	noCapacity = regexp.MustCompile(`(?i)do not have sufficient \S+ capacity|Insufficient(Instance| )Capacity|UnfulfillableCapacity|no Spot capacity available|` +
		`is not supported in your requested Availability Zone`)
	noQuota = regexp.MustCompile(`(?i)more vCPU capacity than your current vCPU limit|(Vcpu|Instance|Volume)LimitExceeded|Max ?Spot ?Instance ?Count ?Exceeded`)
)

func lackIn(message string) ready.Lack {
	switch {
	case noQuota.MatchString(message):
		return ready.RegionQuota
	case noCapacity.MatchString(message):
		return ready.ZoneCapacity
	}
	return ready.NoLack
}

// GroupKind implements ready.Machines.
func (*inspector) GroupKind() string { return "Auto Scaling groups" }

// ListGroups implements ready.Machines.
func (i *inspector) ListGroups(ctx context.Context) ([]ready.MachineGroup, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := autoscaling.NewFromConfig(cfg)
	groups, err := describeGroups(ctx, client, i.cluster.Name)
	if err != nil {
		return nil, gateError("listing Auto Scaling groups", err)
	}
	var all []ready.MachineGroup
	for _, group := range groups {
		tags := groupTags(group)
		g := ready.MachineGroup{
			Name: tags["kops.k8s.io/instancegroup"], Worker: tags["k8s.io/role/node"] != "", Bastion: tags["k8s.io/role/bastion"] != "",
			Desired: int(aws.ToInt32(group.DesiredCapacity)),
			LaunchFailure: func(ctx context.Context) ready.LaunchFailure {
				message := launchFailure(ctx, client, group)
				return ready.LaunchFailure{Message: message, Permanent: isPermanent(message, group), Lacks: lackIn(message)}
			},
		}
		for _, instance := range group.Instances {
			if instance.LifecycleState == types.LifecycleStateInService || strings.HasPrefix(string(instance.LifecycleState), "Pending") {
				g.Instances = append(g.Instances, aws.ToString(instance.InstanceId))
			}
		}
		all = append(all, g)
	}
	return all, nil
}

// ControlPlaneAddresses implements ready.Machines and dump.Cloud.
func (i *inspector) ControlPlaneAddresses(ctx context.Context) ([]string, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	return controlPlaneAddresses(ctx, cfg, i.cluster.Name)
}

// gateError marks a denied call, so that the gate only warns.
func gateError(doing string, err error) error {
	if IsDenied(err) {
		return fmt.Errorf("%w: %s: %s", ready.ErrNotAllowed, doing, ErrorCode(err))
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// launchFailure returns AWS's message for the group's latest finished launch, if that failed.
func launchFailure(ctx context.Context, client *autoscaling.Client, group types.AutoScalingGroup) string {
	activities, _ := describeActivities(ctx, client, group.AutoScalingGroupName, 10) // They only add detail.
	for _, a := range activities {
		switch a.StatusCode {
		case types.ScalingActivityStatusCodeSuccessful:
			return ""
		case types.ScalingActivityStatusCodeFailed, types.ScalingActivityStatusCodeCancelled:
			return aws.ToString(a.StatusMessage)
		default:
		}
	}
	return ""
}

// isPermanent reports whether reason rules out every type and zone that the group may try.
func isPermanent(reason string, group types.AutoScalingGroup) bool {
	switch {
	case badPairing.MatchString(reason):
		return hasOneType(group) && len(group.AvailabilityZones) <= 1
	case badType.MatchString(reason):
		return hasOneType(group)
	}
	return badImage.MatchString(reason)
}

func hasOneType(group types.AutoScalingGroup) bool {
	policy := group.MixedInstancesPolicy
	if policy == nil || policy.LaunchTemplate == nil {
		return true
	}
	overrides := policy.LaunchTemplate.Overrides
	return len(overrides) == 0 || len(overrides) == 1 && overrides[0].InstanceRequirements == nil
}
