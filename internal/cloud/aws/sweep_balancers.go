package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// tagBatch is the most resources that DescribeTags takes. All load balancers' tags must be read: the API has
// no filters, and the names that controllers choose do not identify the cluster.
const tagBatch = 20

type tagsByID map[string]map[string]string

// inBatches reads the tags of ids in batches, and returns the cluster's resources. hosts maps an ID to its DNS
// name, if any.
func (s *scope) inBatches(ids []string, hosts map[string]string, read func([]string) (tagsByID, error), remove func(context.Context, *string) error) ([]sweep.Resource, error) {
	var found []sweep.Resource
	batches := slices.Collect(slices.Chunk(slices.DeleteFunc(ids, s.isNotOwned), tagBatch))
	for i := 0; i < len(batches); i++ {
		tags, err := read(batches[i])
		if IsNotFound(err) {
			// A resource that another job has just deleted fails the whole batch, so retry one at a time.
			if len(batches[i]) > 1 {
				batches = slices.AppendSeq(batches, slices.Chunk(batches[i], 1))
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, id := range batches[i] {
			if r := (sweep.Resource{ID: id, Tags: tags[id], Addresses: []string{hosts[id]}, Delete: func(ctx context.Context) error { return remove(ctx, &id) }}); s.owns(r) {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

func each[Item any](items []Item, id func(Item) *string) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = aws.ToString(id(item))
	}
	return ids
}

func listClassicBalancers(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client, hosts := elb.NewFromConfig(s.cfg), map[string]string{}
	names, err := allPages(ctx, elb.NewDescribeLoadBalancersPaginator(client, &elb.DescribeLoadBalancersInput{}), func(p *elb.DescribeLoadBalancersOutput) []string {
		return each(p.LoadBalancerDescriptions, func(b elbtypes.LoadBalancerDescription) *string {
			hosts[aws.ToString(b.LoadBalancerName)] = aws.ToString(b.DNSName)
			return b.LoadBalancerName
		})
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(names, hosts, func(names []string) (tagsByID, error) {
		out, err := client.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: names})
		if err != nil {
			return nil, err
		}
		tags := tagsByID{}
		for _, d := range out.TagDescriptions {
			tags[aws.ToString(d.LoadBalancerName)] = TagMap(d.Tags, func(t elbtypes.Tag) (*string, *string) { return t.Key, t.Value })
		}
		return tags, nil
	}, func(ctx context.Context, name *string) error {
		return ErrorOf(client.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: name}))
	})
}

func v2Tags(ctx context.Context, client *elbv2.Client) func([]string) (tagsByID, error) {
	return func(arns []string) (tagsByID, error) {
		out, err := client.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns})
		if err != nil {
			return nil, err
		}
		tags := tagsByID{}
		for _, d := range out.TagDescriptions {
			tags[aws.ToString(d.ResourceArn)] = TagMap(d.Tags, func(t elbv2types.Tag) (*string, *string) { return t.Key, t.Value })
		}
		return tags, nil
	}
}

func listBalancers(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client, hosts := elbv2.NewFromConfig(s.cfg), map[string]string{}
	arns, err := allPages(ctx, elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{}), func(p *elbv2.DescribeLoadBalancersOutput) []string {
		return each(p.LoadBalancers, func(b elbv2types.LoadBalancer) *string {
			hosts[aws.ToString(b.LoadBalancerArn)] = aws.ToString(b.DNSName)
			return b.LoadBalancerArn
		})
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(arns, hosts, v2Tags(ctx, client), func(ctx context.Context, arn *string) error {
		return ErrorOf(client.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: arn}))
	})
}

func listTargetGroups(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := elbv2.NewFromConfig(s.cfg)
	arns, err := allPages(ctx, elbv2.NewDescribeTargetGroupsPaginator(client, &elbv2.DescribeTargetGroupsInput{}), func(p *elbv2.DescribeTargetGroupsOutput) []string {
		return each(p.TargetGroups, func(g elbv2types.TargetGroup) *string { return g.TargetGroupArn })
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(arns, nil, v2Tags(ctx, client), func(ctx context.Context, arn *string) error {
		return ErrorOf(client.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: arn}))
	})
}
