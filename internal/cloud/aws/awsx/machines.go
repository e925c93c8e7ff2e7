package awsx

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

// Groups returns the Auto Scaling groups that carry the cluster's tag, with any value.
func Groups(ctx context.Context, client *autoscaling.Client, cluster string) ([]asgtypes.AutoScalingGroup, error) {
	return All(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(client, &autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []asgtypes.Filter{{Name: aws.String("tag-key"), Values: []string{"kubernetes.io/cluster/" + cluster}}}, MaxRecords: aws.Int32(100),
	}), func(p *autoscaling.DescribeAutoScalingGroupsOutput) []asgtypes.AutoScalingGroup {
		return p.AutoScalingGroups
	})
}

// GroupTags returns a group's tags.
func GroupTags(group asgtypes.AutoScalingGroup) map[string]string {
	return Tags(group.Tags, func(t asgtypes.TagDescription) (*string, *string) { return t.Key, t.Value })
}

// Activities returns up to limit of a group's scaling activities, the latest first.
func Activities(ctx context.Context, client *autoscaling.Client, group *string, limit int32) ([]asgtypes.Activity, error) {
	out, err := client.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: group, MaxRecords: &limit})
	if err != nil {
		return nil, err
	}
	return out.Activities, nil
}

// Instances returns the instances that match the filters.
func Instances(ctx context.Context, client *ec2.Client, filters ...types.Filter) ([]types.Instance, error) {
	return All(ctx, ec2.NewDescribeInstancesPaginator(client, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(500)}),
		func(p *ec2.DescribeInstancesOutput) []types.Instance {
			var all []types.Instance
			for _, reservation := range p.Reservations {
				all = append(all, reservation.Instances...)
			}
			return all
		})
}

// Filter is an EC2 filter.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// Running are the filters for a cluster's running instances.
func Running(cluster string) []types.Filter {
	return []types.Filter{Filter("tag:kubernetes.io/cluster/"+cluster, "owned"), Filter("instance-state-name", "running")}
}

// ControlPlaneAddresses returns an address, public if it has one, of each running control-plane machine.
func ControlPlaneAddresses(ctx context.Context, cfg aws.Config, cluster string) ([]string, error) {
	instances, err := Instances(ctx, ec2.NewFromConfig(cfg),
		append(Running(cluster), Filter("tag-key", "k8s.io/role/control-plane", "k8s.io/role/master"))...)
	var addresses []string
	for _, i := range instances {
		addresses = append(addresses, cmp.Or(aws.ToString(i.PublicIpAddress), aws.ToString(i.PrivateIpAddress)))
	}
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" }), err
}
