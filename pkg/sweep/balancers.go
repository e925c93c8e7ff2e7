package sweep

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
)

// tagBatch is the most resources that DescribeTags takes. Load balancing has no
// filters, and the names that controllers choose say nothing of the cluster.
const tagBatch = 20

type tagsByID map[string]map[string]string

// inBatches keeps the ids whose tags are the cluster's.
func (s *scope) inBatches(ids []string, read func([]string) (tagsByID, error), remove func(context.Context, *string) error) ([]Resource, error) {
	var found []Resource
	batches := slices.Collect(slices.Chunk(slices.DeleteFunc(ids, s.isStranger), tagBatch))
	for i := 0; i < len(batches); i++ {
		tags, err := read(batches[i])
		if awsx.IsNotFound(err) {
			// One that another job deleted meanwhile fails the whole batch.
			if len(batches[i]) > 1 {
				batches = slices.AppendSeq(batches, slices.Chunk(batches[i], 1))
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, id := range batches[i] {
			if r := (Resource{ID: id, Tags: tags[id], remove: func(ctx context.Context) error { return remove(ctx, &id) }}); s.claims(r) {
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

func listClassicBalancers(ctx context.Context, s *scope) ([]Resource, error) {
	client := elb.NewFromConfig(s.cfg)
	names, err := awsx.All(ctx, elb.NewDescribeLoadBalancersPaginator(client, &elb.DescribeLoadBalancersInput{}), func(p *elb.DescribeLoadBalancersOutput) []string {
		return each(p.LoadBalancerDescriptions, func(b elbtypes.LoadBalancerDescription) *string { return b.LoadBalancerName })
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(names, func(names []string) (tagsByID, error) {
		out, err := client.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: names})
		if err != nil {
			return nil, err
		}
		tags := tagsByID{}
		for _, d := range out.TagDescriptions {
			tags[aws.ToString(d.LoadBalancerName)] = awsx.Tags(d.Tags, func(t elbtypes.Tag) (*string, *string) { return t.Key, t.Value })
		}
		return tags, nil
	}, func(ctx context.Context, name *string) error {
		return awsx.Err(client.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: name}))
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
			tags[aws.ToString(d.ResourceArn)] = awsx.Tags(d.Tags, func(t elbv2types.Tag) (*string, *string) { return t.Key, t.Value })
		}
		return tags, nil
	}
}

func listBalancers(ctx context.Context, s *scope) ([]Resource, error) {
	client := elbv2.NewFromConfig(s.cfg)
	arns, err := awsx.All(ctx, elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{}), func(p *elbv2.DescribeLoadBalancersOutput) []string {
		return each(p.LoadBalancers, func(b elbv2types.LoadBalancer) *string { return b.LoadBalancerArn })
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(arns, v2Tags(ctx, client), func(ctx context.Context, arn *string) error {
		return awsx.Err(client.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: arn}))
	})
}

func listTargetGroups(ctx context.Context, s *scope) ([]Resource, error) {
	client := elbv2.NewFromConfig(s.cfg)
	arns, err := awsx.All(ctx, elbv2.NewDescribeTargetGroupsPaginator(client, &elbv2.DescribeTargetGroupsInput{}), func(p *elbv2.DescribeTargetGroupsOutput) []string {
		return each(p.TargetGroups, func(g elbv2types.TargetGroup) *string { return g.TargetGroupArn })
	})
	if err != nil {
		return nil, err
	}
	return s.inBatches(arns, v2Tags(ctx, client), func(ctx context.Context, arn *string) error {
		return awsx.Err(client.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: arn}))
	})
}
