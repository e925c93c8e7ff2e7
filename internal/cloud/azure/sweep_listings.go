package azure

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"k8s.io/utils/ptr"
)

func (s sweeper) listGroups(ctx context.Context) ([]group, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	return allPages(ctx, api.groups.NewListPager(nil), func(page armresources.ResourceGroupsClientListResponse) []group { return page.Value })
}

// groupsOf returns the groups that the spec names, that have the cluster's name or tag, or that hold a resource with its tag.
func (s sweeper) groupsOf(ctx context.Context, cluster string) ([]group, error) {
	groups, err := s.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	// Azure leaves the tags out of this answer.
	tagged, err := s.listResources(ctx, "tagName eq '"+clusterTag+"' and tagValue eq '"+strings.ReplaceAll(cluster, "'", "''")+"'")
	return slices.DeleteFunc(groups, func(g group) bool {
		holds := func(m member) bool { return strings.HasPrefix(strings.ToLower(*m.ID), strings.ToLower(*g.ID)+"/") }
		_, isShared := s.shared.Load(shareOf(cluster, *g.Name))
		isNamed := isShared || strings.EqualFold(*g.Name, cluster) || tagsOf(g.Tags)[clusterTag] == cluster
		return !isNamed && !slices.ContainsFunc(tagged, holds)
	}), err
}

// listScaleSets asks Compute itself. scope is "" for the whole subscription, or /resourceGroups/NAME. Compute's own
// package is very large, and its answer has the form of any other list of resources.
func (s sweeper) listScaleSets(ctx context.Context, scope string) (all []member, err error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	link := api.general.Endpoint() + "/subscriptions/" + url.PathEscape(s.subscription) + scope +
		"/providers/Microsoft.Compute/virtualMachineScaleSets?api-version=" + apiVersions[scaleSetType]
	for link != "" {
		var page armresources.ResourceListResult
		response, err := runtime.FetcherForNextLink(ctx, api.general.Pipeline(), link, nil, nil)
		if err == nil {
			err = runtime.UnmarshalAsJSON(response, &page)
			response.Body.Close()
		}
		if err != nil {
			return nil, brief(err)
		}
		all, link = append(all, page.Value...), ptr.Deref(page.NextLink, "")
	}
	return all, nil
}

func (s sweeper) listResources(ctx context.Context, filter string) ([]member, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	pager := api.resources.NewListPager(&armresources.ClientListOptions{Filter: &filter})
	return allPages(ctx, pager, func(page armresources.ClientListResponse) []member { return page.Value })
}

// listMembers corrects ARM's list, which is a cache and can be 20 minutes behind.
func (s sweeper) listMembers(ctx context.Context, groupName string) ([]member, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	pager := api.resources.NewListByResourceGroupPager(groupName, &armresources.ClientListByResourceGroupOptions{Expand: new("createdTime,provisioningState")})
	members, err := allPages(ctx, pager, func(page armresources.ClientListByResourceGroupResponse) []member { return page.Value })
	if err != nil {
		return nil, err
	}
	scaleSets, err := s.listScaleSets(ctx, "/resourceGroups/"+url.PathEscape(groupName))
	for _, m := range members {
		i := slices.IndexFunc(scaleSets, func(scaleSet member) bool { return strings.EqualFold(*scaleSet.ID, *m.ID) })
		if i >= 0 {
			scaleSets[i].CreatedTime, scaleSets[i].ProvisioningState = m.CreatedTime, m.ProvisioningState
		}
	}
	members = slices.DeleteFunc(members, func(m member) bool {
		_, isDeleted := s.deleted.Load(lifeOf(m))
		return isDeleted || typeOf(m) == scaleSetType
	})
	return append(members, scaleSets...), err
}

// lifeOf tells a resource from a later one with its name.
func lifeOf(m member) string { return fmt.Sprint(*m.ID, m.CreatedTime) }
