package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A tagIndex maps the ID of each EC2 resource with one of the cluster's tags to whether it has the owned tag.
// One call builds it, and it saves a call for each kind that has no resources.
type tagIndex map[string]bool

func describeTags(ctx context.Context, cfg aws.Config, filters ...types.Filter) ([]types.TagDescription, error) {
	return allPages(ctx, ec2.NewDescribeTagsPaginator(ec2.NewFromConfig(cfg), &ec2.DescribeTagsInput{Filters: filters, MaxResults: aws.Int32(1000)}),
		func(p *ec2.DescribeTagsOutput) []types.TagDescription { return p.Tags })
}

func byResource(tags []types.TagDescription) tagsByID {
	byID := tagsByID{}
	for _, tag := range tags {
		id := aws.ToString(tag.ResourceId)
		if byID[id] == nil {
			byID[id] = map[string]string{}
		}
		byID[id][aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return byID
}

func readTagIndex(ctx context.Context, cfg aws.Config, cluster string) (tagIndex, error) {
	tags, err := describeTags(ctx, cfg, EC2Filter("key", clusterTagPrefix+cluster, legacyTag), EC2Filter("value", "owned", cluster))
	index := tagIndex{}
	for _, tag := range tags {
		id := aws.ToString(tag.ResourceId)
		index[id] = index[id] || aws.ToString(tag.Key) != legacyTag
	}
	return index, err
}

// listEC2 describes the resources whose IDs start with prefix. It filters by each of the cluster's two tags in
// turn, and skips a tag that the index shows is not needed. view may drop an item by returning a resource with
// no ID.
func listEC2[Item any](s *scope, prefix string,
	describe func(*ec2.Client, []types.Filter) ([]Item, error), view func(*ec2.Client, Item) sweep.Resource,
) ([]sweep.Resource, error) {
	index, err := s.tagIndex()
	if err != nil && !IsDenied(err) {
		return nil, err
	}
	needed := map[bool]bool{true: err != nil, false: err != nil}
	var indexed string
	for id, hasOwnedTag := range index {
		if strings.HasPrefix(id, prefix) {
			needed[hasOwnedTag], indexed = true, max(indexed, id)
		}
	}
	client := ec2.NewFromConfig(s.cfg)
	var found []sweep.Resource
	seen := map[string]bool{"": true}
	for hasOwnedTag, by := range map[bool]types.Filter{true: EC2Filter("tag:"+clusterTagPrefix+s.Cluster, "owned"), false: EC2Filter("tag:"+legacyTag, s.Cluster)} {
		if !needed[hasOwnedTag] {
			continue
		}
		items, err := describe(client, []types.Filter{by})
		if err != nil && indexed != "" {
			return nil, sweep.UnreadError{ID: indexed, Err: err}
		}
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if r := view(client, item); !seen[r.ID] {
				seen[r.ID], found = true, append(found, r)
			}
		}
	}
	return found, nil
}

func ec2Resource(id *string, tags []types.Tag, remove func(context.Context) error) sweep.Resource {
	return sweep.Resource{ID: aws.ToString(id), Tags: TagMap(tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value }), Delete: remove}
}

// inState drops a resource that AWS still lists after its deletion, and marks one that is being deleted.
func inState[State ~string](r sweep.Resource, state State) sweep.Resource {
	switch strings.ToLower(string(state)) {
	case "terminated", "deleted":
		return sweep.Resource{}
	case "shutting-down", "deleting":
		r.Going = true
	}
	return r
}

// pageSize asks for paging: without it EC2 may try to answer all at once, and time out.
var pageSize = aws.Int32(200)
