package sweep

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/kopsname"
)

// The lengths to which kops fits the cluster's name, at the start of a queue's and of a rule's.
const inQueueName, inRuleName = 75, 40

func queueURLs(ctx context.Context, client *sqs.Client, prefix *string) ([]string, error) {
	// SQS pages only when it is given a page size.
	return awsx.All(ctx, sqs.NewListQueuesPaginator(client, &sqs.ListQueuesInput{QueueNamePrefix: prefix, MaxResults: aws.Int32(1000)}),
		func(p *sqs.ListQueuesOutput) []string { return p.QueueUrls })
}

func queueTags(ctx context.Context, client *sqs.Client, url string) (map[string]string, error) {
	out, err := client.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &url})
	if err != nil {
		return nil, err
	}
	return out.Tags, nil
}

func listQueues(ctx context.Context, s *scope) ([]Resource, error) {
	client := sqs.NewFromConfig(s.cfg)
	urls, err := queueURLs(ctx, client, aws.String(kopsname.Fit(kopsname.Dashed(s.Cluster), inQueueName)))
	if err != nil {
		return nil, err
	}
	var candidates []Resource
	for _, url := range urls {
		candidates = append(candidates, Resource{ID: url, remove: func(ctx context.Context) error {
			return awsx.Err(client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &url}))
		}})
	}
	return s.withTags(candidates, func(url string) (map[string]string, error) { return queueTags(ctx, client, url) })
}

func listRules(ctx context.Context, s *scope) ([]Resource, error) {
	prefix := kopsname.Fit(s.Cluster, inRuleName)
	client := eventbridge.NewFromConfig(s.cfg)
	var candidates []Resource
	for input := (&eventbridge.ListRulesInput{NamePrefix: &prefix}); ; {
		page, err := client.ListRules(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, rule := range page.Rules {
			candidates = append(candidates, Resource{ID: aws.ToString(rule.Arn), remove: func(ctx context.Context) error {
				return deleteRule(ctx, client, rule.Name)
			}})
		}
		if input.NextToken = page.NextToken; input.NextToken == nil {
			break
		}
	}
	return s.withTags(candidates, func(arn string) (map[string]string, error) {
		out, err := client.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: &arn})
		if err != nil {
			return nil, err
		}
		return awsx.Tags(out.Tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value }), nil
	})
}

// deleteRule needs no paging: a rule has at most five targets.
func deleteRule(ctx context.Context, client *eventbridge.Client, rule *string) error {
	out, err := client.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: rule})
	if err == nil && len(out.Targets) > 0 {
		_, err = client.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: rule, Ids: each(out.Targets, func(t types.Target) *string { return t.Id })})
	}
	if err != nil {
		return err
	}
	return awsx.Err(client.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: rule}))
}
