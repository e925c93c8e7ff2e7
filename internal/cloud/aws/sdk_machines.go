package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// describeGroups returns the Auto Scaling groups that carry the cluster's tag, with any value.
func describeGroups(ctx context.Context, client *autoscaling.Client, cluster string) ([]asgtypes.AutoScalingGroup, error) {
	return allPages(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(client, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []asgtypes.Filter{{Name: aws.String("tag-key"), Values: []string{"kubernetes.io/cluster/" + cluster}}}, MaxRecords: aws.Int32(100),
	}), func(p *autoscaling.DescribeAutoScalingGroupsOutput) []asgtypes.AutoScalingGroup {
		return p.AutoScalingGroups
	})
}

// groupTags returns a group's tags.
func groupTags(group asgtypes.AutoScalingGroup) map[string]string {
	return TagMap(group.Tags, func(t asgtypes.TagDescription) (*string, *string) { return t.Key, t.Value })
}

// describeActivities returns up to limit of a group's scaling activities, the latest first.
func describeActivities(ctx context.Context, client *autoscaling.Client, group *string, limit int32) ([]asgtypes.Activity, error) {
	out, err := client.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: group, MaxRecords: &limit})
	if err != nil {
		return nil, err
	}
	return out.Activities, nil
}

// describeInstances returns the instances that match the filters.
func describeInstances(ctx context.Context, client *ec2.Client, filters ...types.Filter) ([]types.Instance, error) {
	return allPages(ctx, ec2.NewDescribeInstancesPaginator(client, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(500)}),
		func(p *ec2.DescribeInstancesOutput) []types.Instance {
			var all []types.Instance
			for _, reservation := range p.Reservations {
				all = append(all, reservation.Instances...)
			}
			return all
		})
}

// EC2Filter is an EC2 filter.
func EC2Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// runningFilters are the filters for a cluster's running instances.
func runningFilters(cluster string) []types.Filter {
	return []types.Filter{EC2Filter("tag:kubernetes.io/cluster/"+cluster, "owned"), EC2Filter("instance-state-name", "running")}
}

// controlPlaneAddresses returns an address, public if it has one, of each running control-plane machine.
func controlPlaneAddresses(ctx context.Context, cfg aws.Config, cluster string) ([]string, error) {
	instances, err := describeInstances(ctx, ec2.NewFromConfig(cfg),
		append(runningFilters(cluster), EC2Filter("tag-key", "k8s.io/role/control-plane", "k8s.io/role/master"))...)
	var addresses []string
	for _, i := range instances {
		addresses = append(addresses, cmp.Or(aws.ToString(i.PublicIpAddress), aws.ToString(i.PrivateIpAddress)))
	}
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" }), err
}
