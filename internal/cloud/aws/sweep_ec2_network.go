package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func listInternetGateways(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "igw-", placement{"attachment.vpc-id", "vpc-"},
		func(c *ec2.Client, by []types.Filter) ([]types.InternetGateway, error) {
			return allPages(ctx, ec2.NewDescribeInternetGatewaysPaginator(c, &ec2.DescribeInternetGatewaysInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeInternetGatewaysOutput) []types.InternetGateway { return p.InternetGateways })
		},
		func(c *ec2.Client, x types.InternetGateway) sweep.Resource {
			return ec2Resource(x.InternetGatewayId, x.Tags, func(ctx context.Context) error {
				for _, attached := range x.Attachments {
					_, err := c.DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: x.InternetGatewayId, VpcId: attached.VpcId})
					if err != nil {
						return err
					}
				}
				return ErrorOf(c.DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: x.InternetGatewayId}))
			})
		},
		byName)
}

func listEgressGateways(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "eigw-",
		func(c *ec2.Client, by []types.Filter) ([]types.EgressOnlyInternetGateway, error) {
			return allPages(ctx, ec2.NewDescribeEgressOnlyInternetGatewaysPaginator(c, &ec2.DescribeEgressOnlyInternetGatewaysInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeEgressOnlyInternetGatewaysOutput) []types.EgressOnlyInternetGateway {
					return p.EgressOnlyInternetGateways
				})
		},
		func(c *ec2.Client, x types.EgressOnlyInternetGateway) sweep.Resource {
			return ec2Resource(x.EgressOnlyInternetGatewayId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteEgressOnlyInternetGateway(ctx, &ec2.DeleteEgressOnlyInternetGatewayInput{EgressOnlyInternetGatewayId: x.EgressOnlyInternetGatewayId}))
			})
		})
}

func listSubnets(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "subnet-", inVPC,
		func(c *ec2.Client, by []types.Filter) ([]types.Subnet, error) {
			return allPages(ctx, ec2.NewDescribeSubnetsPaginator(c, &ec2.DescribeSubnetsInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeSubnetsOutput) []types.Subnet { return p.Subnets })
		},
		func(c *ec2.Client, x types.Subnet) sweep.Resource {
			return ec2Resource(x.SubnetId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: x.SubnetId}))
			})
		},
		byName)
}

// listRouteTables removes no association: the cluster's own were deleted with its subnets, and any other is
// not the cluster's.
func listRouteTables(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listInNetwork(s, "rtb-", inVPC,
		func(c *ec2.Client, by []types.Filter) ([]types.RouteTable, error) {
			return allPages(ctx, ec2.NewDescribeRouteTablesPaginator(c, &ec2.DescribeRouteTablesInput{Filters: by, MaxResults: aws.Int32(100)}),
				func(p *ec2.DescribeRouteTablesOutput) []types.RouteTable { return p.RouteTables })
		},
		func(c *ec2.Client, x types.RouteTable) sweep.Resource {
			if slices.ContainsFunc(x.Associations, func(a types.RouteTableAssociation) bool { return aws.ToBool(a.Main) }) {
				return sweep.Resource{} // AWS deletes it with its VPC.
			}
			return ec2Resource(x.RouteTableId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: x.RouteTableId}))
			})
		},
		byName)
}

func listVPCs(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "vpc-",
		func(c *ec2.Client, by []types.Filter) ([]types.Vpc, error) {
			return allPages(ctx, ec2.NewDescribeVpcsPaginator(c, &ec2.DescribeVpcsInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeVpcsOutput) []types.Vpc { return p.Vpcs })
		},
		func(c *ec2.Client, x types.Vpc) sweep.Resource {
			return ec2Resource(x.VpcId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: x.VpcId}))
			})
		})
}

func listDHCPOptions(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	return listEC2(s, "dopt-",
		func(c *ec2.Client, by []types.Filter) ([]types.DhcpOptions, error) {
			return allPages(ctx, ec2.NewDescribeDhcpOptionsPaginator(c, &ec2.DescribeDhcpOptionsInput{Filters: by, MaxResults: pageSize}),
				func(p *ec2.DescribeDhcpOptionsOutput) []types.DhcpOptions { return p.DhcpOptions })
		},
		func(c *ec2.Client, x types.DhcpOptions) sweep.Resource {
			return ec2Resource(x.DhcpOptionsId, x.Tags, func(ctx context.Context) error {
				return ErrorOf(c.DeleteDhcpOptions(ctx, &ec2.DeleteDhcpOptionsInput{DhcpOptionsId: x.DhcpOptionsId}))
			})
		})
}
