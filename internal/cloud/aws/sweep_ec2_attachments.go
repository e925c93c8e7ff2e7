package aws

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func listEndpoints(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "vpce-", inVPC,
		func(c *ec2.Client, by []types.Filter) ([]types.VpcEndpoint, error) {
			return allPages(ctx, ec2.NewDescribeVpcEndpointsPaginator(c, &ec2.DescribeVpcEndpointsInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeVpcEndpointsOutput) []types.VpcEndpoint { return p.VpcEndpoints })
		},
		func(c *ec2.Client, x types.VpcEndpoint) sweep.Resource {
			r := ec2Resource(x.VpcEndpointId, x.Tags, func(ctx context.Context) error {
				out, err := c.DeleteVpcEndpoints(ctx, &ec2.DeleteVpcEndpointsInput{VpcEndpointIds: []string{*x.VpcEndpointId}})
				if err == nil && len(out.Unsuccessful) > 0 && out.Unsuccessful[0].Error != nil {
					failure := out.Unsuccessful[0].Error
					return &smithy.GenericAPIError{Code: aws.ToString(failure.Code), Message: aws.ToString(failure.Message)}
				}
				return err
			})
			return inState(r, x.State)
		},
		func(x types.VpcEndpoint, r sweep.Resource) sweep.Resource {
			return blocker(r, aws.ToString(x.ServiceName))
		})
}

func listNATGateways(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "nat-",
		func(c *ec2.Client, by []types.Filter) ([]types.NatGateway, error) {
			return allPages(ctx, ec2.NewDescribeNatGatewaysPaginator(c, &ec2.DescribeNatGatewaysInput{Filter: by, MaxResults: pageSize}),
				func(p *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return p.NatGateways })
		},
		func(c *ec2.Client, x types.NatGateway) sweep.Resource {
			r := ec2Resource(x.NatGatewayId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: x.NatGatewayId}))
			})
			if x.State == types.NatGatewayStateFailed {
				return sweep.Resource{} // AWS removes it by itself.
			}
			return inState(r, x.State)
		})
}

// listInterfaces detaches nothing: once the cluster's machines are gone, whatever holds an interface is not
// the cluster's.
func listInterfaces(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "eni-", placement{"subnet-id", "subnet-"},
		func(c *ec2.Client, by []types.Filter) ([]types.NetworkInterface, error) {
			return allPages(ctx, ec2.NewDescribeNetworkInterfacesPaginator(c, &ec2.DescribeNetworkInterfacesInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface { return p.NetworkInterfaces })
		},
		func(c *ec2.Client, x types.NetworkInterface) sweep.Resource {
			return ec2Resource(x.NetworkInterfaceId, x.TagSet, func(ctx context.Context) error {
				return ErrorOf(c.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: x.NetworkInterfaceId}))
			})
		},
		func(x types.NetworkInterface, r sweep.Resource) sweep.Resource { return s.judgeInterface(ctx, x, r) })
}

func listAddresses(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "eipalloc-",
		func(c *ec2.Client, by []types.Filter) ([]types.Address, error) {
			out, err := c.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: by})
			if err != nil {
				return nil, err
			}
			return out.Addresses, nil
		},
		func(c *ec2.Client, x types.Address) sweep.Resource {
			return ec2Resource(x.AllocationId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: x.AllocationId}))
			})
		})
}

func listSecurityGroups(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "sg-", inVPC,
		func(c *ec2.Client, by []types.Filter) ([]types.SecurityGroup, error) {
			return allPages(ctx, ec2.NewDescribeSecurityGroupsPaginator(c, &ec2.DescribeSecurityGroupsInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return p.SecurityGroups })
		},
		func(c *ec2.Client, x types.SecurityGroup) sweep.Resource {
			if aws.ToString(x.GroupName) == "default" {
				return sweep.Resource{} // AWS deletes it with its VPC.
			}
			return ec2Resource(x.GroupId, x.Tags, func(ctx context.Context) error {
				if err := revokeGroupRules(ctx, c, x); err != nil && !IsNotFound(err) {
					return err
				}
				return ErrorOf(c.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: x.GroupId}))
			})
		},
		func(x types.SecurityGroup, r sweep.Resource) sweep.Resource {
			return blocker(r, aws.ToString(x.Description))
		})
}

// revokeGroupRules removes a group's references to other groups, which would keep those from being deleted.
func revokeGroupRules(ctx context.Context, c *ec2.Client, group types.SecurityGroup) error {
	naming := func(rules []types.IpPermission) []types.IpPermission {
		return slices.DeleteFunc(slices.Clone(rules), func(rule types.IpPermission) bool { return len(rule.UserIdGroupPairs) == 0 })
	}
	var ingress, egress error
	if rules := naming(group.IpPermissions); len(rules) > 0 {
		_, ingress = c.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: rules})
	}
	if rules := naming(group.IpPermissionsEgress); len(rules) > 0 {
		_, egress = c.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: group.GroupId, IpPermissions: rules})
	}
	return errors.Join(ingress, egress)
}
