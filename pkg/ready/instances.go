package ready

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A machine is an instance that should become a node.
type machine struct {
	id, group string
	worker    bool
}

var (
	// neverLaunches matches Auto Scaling's words for a launch template that cannot work.
	neverLaunches = regexp.MustCompile(`(?i)image id .* does not exist|InvalidAMIID|AMI .*(is invalid|not available|deregistered)|` +
		`does not match the architecture|AWS Marketplace product|smaller than snapshot|boot mode|InvalidFleetConfiguration`)
	// notOffered is final only if the group has no other zone or type to try.
	notOffered = regexp.MustCompile(`(?i)is not supported in your requested Availability Zone|requested configuration is currently not supported`)
)

// hasGroup reports whether kops makes a cloud group for g. Karpenter launches its own instances.
func hasGroup(g kops.Group) bool { return g.Spec.Manager != "Karpenter" }

func (c *checker) checkInstances(ctx context.Context) error {
	client := autoscaling.NewFromConfig(*c.AWS)
	groups, err := awsx.Groups(ctx, client, c.Spec.Metadata.Name)
	if err != nil {
		return cannotAsk("listing Auto Scaling groups", err)
	}
	if want := len(slices.DeleteFunc(slices.Clone(c.Groups), func(g kops.Group) bool { return !hasGroup(g) })); len(groups) < want {
		return waiting("instances", "%d of %d Auto Scaling groups exist", len(groups), want)
	}
	machines := []machine{}
	var problems []problem
	for _, group := range groups {
		tags := awsx.GroupTags(group)
		name, worker := tags["kops.k8s.io/instancegroup"], tags["k8s.io/role/node"] != ""
		launched := slices.DeleteFunc(slices.Clone(group.Instances), func(i types.Instance) bool {
			return i.LifecycleState != types.LifecycleStateInService && !strings.HasPrefix(string(i.LifecycleState), "Pending")
		})
		for _, instance := range launched {
			if tags["k8s.io/role/bastion"] == "" {
				machines = append(machines, machine{aws.ToString(instance.InstanceId), name, worker})
			}
		}
		want := int(aws.ToInt32(group.DesiredCapacity))
		if len(launched) >= want {
			continue
		}
		text := fmt.Sprintf("group %s has %d of %d", name, len(launched), want)
		if reason := launchFailure(ctx, client, group); isHopeless(reason, group) {
			return &Waiting{For: "instances", Because: text + " and can never launch one: " + reason, Hopeless: true}
		} else if reason != "" {
			text += " and cannot launch more: " + reason
		}
		problems = append(problems, shortage(name, worker, want-len(launched), text)...)
	}
	c.mu.Lock()
	c.machines = machines
	c.mu.Unlock()
	return waitingOn("instances", slices.CompactFunc(c.excuses.apply(Instances, problems), sameText))
}

// launchFailure returns AWS's words for the group's latest launch that ended, if it failed.
func launchFailure(ctx context.Context, client *autoscaling.Client, group types.AutoScalingGroup) string {
	activities, _ := awsx.Activities(ctx, client, group.AutoScalingGroupName, 10) // They only add detail.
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

func isHopeless(reason string, group types.AutoScalingGroup) bool {
	// With a choice of types or zones, one bad pairing proves nothing. AWS has its own words for when all are bad.
	policy := group.MixedInstancesPolicy
	if policy != nil && policy.LaunchTemplate != nil && len(policy.LaunchTemplate.Overrides) > 1 {
		return strings.Contains(reason, "InvalidFleetConfiguration") || neverLaunches.MatchString(reason) && !strings.Contains(reason, "architecture")
	}
	return neverLaunches.MatchString(reason) || notOffered.MatchString(reason) && len(group.AvailabilityZones) <= 1
}
