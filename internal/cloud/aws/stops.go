package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
)

// stops is a monitor.Stops. EC2 lists a terminated instance for about an hour.
func (i *inspector) stops(ctx context.Context, _ []string) ([]monitor.Stop, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := ec2.NewFromConfig(cfg)
	stops, noticesErr := spotNotices(ctx, client)
	instances, err := describeInstances(ctx, client, EC2Filter("tag:kubernetes.io/cluster/"+i.cluster.Name, "owned"),
		EC2Filter("instance-state-name", "shutting-down", "terminated", "stopping", "stopped"))
	if err != nil {
		err = fmt.Errorf("listing the stopped instances: %w", err)
	}
	for _, instance := range instances {
		reason := cmp.Or(instance.StateReason, &types.StateReason{})
		stops = append(stops, monitor.Stop{
			Machine: aws.ToString(instance.InstanceId), Reason: aws.ToString(reason.Message),
			// The other codes start with "Client.".
			Reclaimed: strings.HasPrefix(aws.ToString(reason.Code), "Server."),
		})
	}
	return stops, errors.Join(err, noticesErr)
}

// spotNotices lists the region's Spot instances that EC2 will reclaim within two minutes. A request has none of its instance's tags.
func spotNotices(ctx context.Context, client *ec2.Client) ([]monitor.Stop, error) {
	filter := EC2Filter("status-code", "marked-for-termination", "marked-for-stop", "marked-for-hibernation",
		"marked-for-stop-by-experiment", "instance-terminated-by-experiment")
	pages := ec2.NewDescribeSpotInstanceRequestsPaginator(client, &ec2.DescribeSpotInstanceRequestsInput{Filters: []types.Filter{filter}, MaxResults: aws.Int32(500)})
	requests, err := allPages(ctx, pages, func(page *ec2.DescribeSpotInstanceRequestsOutput) []types.SpotInstanceRequest {
		return page.SpotInstanceRequests
	})
	if err != nil {
		return nil, fmt.Errorf("listing the Spot interruptions: %w", err)
	}
	var stops []monitor.Stop
	for _, request := range requests {
		status := cmp.Or(request.Status, &types.SpotInstanceStatus{})
		stops = append(stops, monitor.Stop{Machine: aws.ToString(request.InstanceId), Reason: "Spot interruption: " + aws.ToString(status.Code), Reclaimed: true})
	}
	return stops, nil
}
