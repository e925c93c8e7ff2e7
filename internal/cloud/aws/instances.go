package aws

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

func (i *inspector) instances(ctx context.Context) ([]cloud.Instance, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	running, err := describeInstances(ctx, ec2.NewFromConfig(cfg), runningFilters(i.cluster.Name)...)
	if err != nil {
		return nil, fmt.Errorf("listing instances: %w", err)
	}
	var all []cloud.Instance
	for _, x := range running {
		placement := cmp.Or(x.Placement, &types.Placement{})
		all = append(all, cloud.Instance{
			ID: aws.ToString(x.InstanceId), Type: string(x.InstanceType), Zone: aws.ToString(placement.AvailabilityZone),
			Started: aws.ToTime(x.LaunchTime), BillingCode: aws.ToString(x.UsageOperation),
			OnDemand: x.InstanceLifecycle == "" && cmp.Or(placement.Tenancy, types.TenancyDefault) == types.TenancyDefault,
		})
	}
	return all, nil
}
