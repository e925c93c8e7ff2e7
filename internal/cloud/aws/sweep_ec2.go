package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A tagIndex has each EC2 resource with one of the cluster's tags, by its ID. One call builds it, and it saves a call for
// each kind that has no resources.
type tagIndex map[string]indexed

type indexed struct {
	kind types.ResourceType
	// key is that of the tag which finds the resource: the owned tag, if it has that.
	key string
}

// ownedWithPrefix returns the IDs that have the owned tag.
func (index tagIndex) ownedWithPrefix(prefix string) (ids []string) {
	for id, entry := range index {
		if strings.HasPrefix(id, prefix) && strings.HasPrefix(entry.key, clusterTagPrefix) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// tagValues has the value with which each tag marks a resource as the cluster's.
func tagValues(cluster string) map[string]string {
	return map[string]string{clusterTagPrefix + cluster: "owned", legacyTag: cluster, controllerTag: cluster}
}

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
	keys := slices.Sorted(maps.Keys(tagValues(cluster)))
	tags, err := describeTags(ctx, cfg, EC2Filter("key", keys...), EC2Filter("value", "owned", cluster))
	index := tagIndex{}
	for _, tag := range tags {
		id := aws.ToString(tag.ResourceId)
		if !strings.HasPrefix(index[id].key, clusterTagPrefix) {
			index[id] = indexed{tag.ResourceType, aws.ToString(tag.Key)}
		}
	}
	return index, err
}

// listEC2 describes the resources whose IDs start with prefix. It filters by each of the cluster's tags in
// turn, and skips a tag that the index shows is not needed. view may drop an item by returning a resource with
// no ID.
func listEC2[Item any](s *scope, prefix string,
	describe func(*ec2.Client, []types.Filter) ([]Item, error), view func(*ec2.Client, Item) sweep.Resource,
) ([]sweep.Resource, error) {
	index, err := s.tagIndex()
	if err != nil && !IsDenied(err) {
		return nil, err
	}
	isUnknown := err != nil
	needed := map[string]bool{}
	var example string
	for id, entry := range index {
		if strings.HasPrefix(id, prefix) {
			needed[entry.key] = true
			example = max(example, id)
		}
	}
	client := ec2.NewFromConfig(s.cfg)
	var found []sweep.Resource
	seen := map[string]bool{"": true}
	for key, value := range tagValues(s.Cluster) {
		if !needed[key] && !isUnknown {
			continue
		}
		items, err := describe(client, []types.Filter{EC2Filter("tag:"+key, value)})
		if err != nil && example != "" {
			return nil, sweep.UnreadError{ID: example, Err: err}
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
