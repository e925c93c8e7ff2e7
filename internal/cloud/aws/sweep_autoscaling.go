package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// listGroups needs only one filter: kops has put this tag on its groups since 1.6.
func listGroups(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := autoscaling.NewFromConfig(s.cfg)
	groups, err := describeGroups(ctx, client, s.Cluster)
	var found []sweep.Resource
	for _, g := range groups {
		found = append(found, sweep.Resource{
			ID: aws.ToString(g.AutoScalingGroupName), Created: aws.ToTime(g.CreatedTime),
			Tags:  groupTags(g),
			Going: aws.ToString(g.Status) != "", // A group has a status only while it is being deleted.
			Delete: func(ctx context.Context) error {
				return ErrorOf(client.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{
					AutoScalingGroupName: g.AutoScalingGroupName, ForceDelete: aws.Bool(true),
				}))
			},
		})
	}
	return found, err
}
