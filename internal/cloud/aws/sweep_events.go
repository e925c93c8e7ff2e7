package aws

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// kops shortens the cluster's name to these lengths when it starts a queue's name or a rule's name with it.
const inQueueName, inRuleName = 75, 40

// queueSuffix ends the name of the node termination handler's queue.
const queueSuffix = "-nth"

// ruleSuffix matches what follows the cluster's name in the name of a kops rule, such as -SpotInterruption.
var ruleSuffix = regexp.MustCompile(`^-[A-Z][A-Za-z]*$`)

func queueURLs(ctx context.Context, client *sqs.Client, prefix *string) ([]string, error) {
	// SQS pages only when it is given a page size.
	return allPages(ctx, sqs.NewListQueuesPaginator(client, &sqs.ListQueuesInput{QueueNamePrefix: prefix, MaxResults: aws.Int32(1000)}),
		func(p *sqs.ListQueuesOutput) []string { return p.QueueUrls })
}

func queueTags(ctx context.Context, client *sqs.Client, url string) (map[string]string, error) {
	out, err := client.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &url})
	if err != nil {
		return nil, err
	}
	return out.Tags, nil
}

func listQueues(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	client := sqs.NewFromConfig(s.cfg)
	prefix := kops.FitName(kops.Dashed(s.Cluster), inQueueName)
	urls, err := queueURLs(ctx, client, &prefix)
	if err != nil {
		return nil, err
	}
	var candidates []sweep.Resource
	for _, url := range urls {
		candidates = append(candidates, sweep.Resource{ID: url, Delete: func(ctx context.Context) error {
			return ErrorOf(client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &url}))
		}})
	}
	hasKopsName := func(url string) bool { return path.Base(url) == prefix+queueSuffix }
	return s.withTags(candidates, hasKopsName, func(url string) (map[string]string, error) { return queueTags(ctx, client, url) })
}

func listRules(ctx context.Context, s *scope) ([]sweep.Resource, error) {
	prefix := kops.FitName(s.Cluster, inRuleName)
	client := eventbridge.NewFromConfig(s.cfg)
	var candidates []sweep.Resource
	for input := (&eventbridge.ListRulesInput{NamePrefix: &prefix}); ; {
		page, err := client.ListRules(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, rule := range page.Rules {
			candidates = append(candidates, sweep.Resource{ID: aws.ToString(rule.Arn), Delete: func(ctx context.Context) error {
				return deleteRule(ctx, client, rule.Name)
			}})
		}
		input.NextToken = page.NextToken
		if input.NextToken == nil {
			break
		}
	}
	hasKopsName := func(arn string) bool { return ruleSuffix.MatchString(strings.TrimPrefix(path.Base(arn), prefix)) }
	return s.withTags(candidates, hasKopsName, func(arn string) (map[string]string, error) {
		out, err := client.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: &arn})
		if err != nil {
			return nil, err
		}
		return TagMap(out.Tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value }), nil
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
	return ErrorOf(client.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: rule}))
}
