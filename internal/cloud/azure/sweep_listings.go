package azure

import (
	"context"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
)

func (s sweeper) listGroups(ctx context.Context) ([]group, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	return allPages(ctx, api.groups.NewListPager(nil), func(page armresources.ResourceGroupsClientListResponse) []group { return page.Value })
}

// groupsOf returns the groups that have the cluster's name or tag, or hold a resource with its tag.
func (s sweeper) groupsOf(ctx context.Context, cluster string) ([]group, error) {
	groups, err := s.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	// Azure leaves the tags out of this answer.
	tagged, err := s.listResources(ctx, "tagName eq '"+clusterTag+"' and tagValue eq '"+strings.ReplaceAll(cluster, "'", "''")+"'")
	return slices.DeleteFunc(groups, func(g group) bool {
		holds := func(m member) bool { return strings.HasPrefix(strings.ToLower(*m.ID), strings.ToLower(*g.ID)+"/") }
		isNamed := strings.EqualFold(*g.Name, cluster) || tagsOf(g.Tags)[clusterTag] == cluster
		return !isNamed && !slices.ContainsFunc(tagged, holds)
	}), err
}

func (s sweeper) listScaleSets(ctx context.Context) ([]member, error) {
	return s.listResources(ctx, "resourceType eq '"+scaleSetType+"'")
}

func (s sweeper) listResources(ctx context.Context, filter string) ([]member, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	pager := api.resources.NewListPager(&armresources.ClientListOptions{Filter: &filter})
	return allPages(ctx, pager, func(page armresources.ClientListResponse) []member { return page.Value })
}

func (s sweeper) listMembers(ctx context.Context, groupName string) ([]member, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	pager := api.resources.NewListByResourceGroupPager(groupName, &armresources.ClientListByResourceGroupOptions{Expand: new("createdTime,provisioningState")})
	return allPages(ctx, pager, func(page armresources.ClientListByResourceGroupResponse) []member { return page.Value })
}
