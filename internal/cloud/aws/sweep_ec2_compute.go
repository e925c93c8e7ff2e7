package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func listInstances(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "i-",
		func(c *ec2.Client, by []types.Filter) ([]types.Instance, error) {
			return describeInstances(ctx, c, by...)
		},
		func(c *ec2.Client, x types.Instance) sweep.Resource {
			r := ec2Resource(x.InstanceId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{*x.InstanceId}}))
			})
			r.Created = aws.ToTime(x.LaunchTime)
			r.Addresses = aws.ToStringSlice([]*string{x.PublicIpAddress, x.PrivateIpAddress, x.Ipv6Address})
			if x.State == nil {
				return r
			}
			return inState(r, x.State.Name)
		})
}

func describeVolumes(ctx context.Context, c *ec2.Client, by ...types.Filter) ([]types.Volume, error) {
	return allPages(ctx, ec2.NewDescribeVolumesPaginator(c, &ec2.DescribeVolumesInput{Filters: by, MaxResults: pageSize}),
		func(p *ec2.DescribeVolumesOutput) []types.Volume { return p.Volumes })
}

func listVolumes(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	found, err := listEC2(s, "vol-",
		func(c *ec2.Client, by []types.Filter) ([]types.Volume, error) {
			return describeVolumes(ctx, c, by...)
		},
		func(c *ec2.Client, x types.Volume) sweep.Resource {
			r := ec2Resource(x.VolumeId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: x.VolumeId}))
			})
			r.Created = aws.ToTime(x.CreateTime)
			_, r.HoldsEtcd = r.Tags["k8s.io/etcd/main"]
			return inState(r, x.State)
		})
	return append(found, s.strayVolumes(ctx)...), err
}

func listLaunchTemplates(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "lt-",
		func(c *ec2.Client, by []types.Filter) ([]types.LaunchTemplate, error) {
			return allPages(ctx, ec2.NewDescribeLaunchTemplatesPaginator(c, &ec2.DescribeLaunchTemplatesInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return p.LaunchTemplates })
		},
		func(c *ec2.Client, x types.LaunchTemplate) sweep.Resource {
			return ec2Resource(x.LaunchTemplateId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: x.LaunchTemplateId}))
			})
		})
}

func listKeyPairs(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "key-",
		func(c *ec2.Client, by []types.Filter) ([]types.KeyPairInfo, error) {
			out, err := c.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: by})
			if err != nil {
				return nil, err
			}
			return out.KeyPairs, nil
		},
		func(c *ec2.Client, x types.KeyPairInfo) sweep.Resource {
			return ec2Resource(x.KeyPairId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyPairId: x.KeyPairId}))
			})
		})
}
