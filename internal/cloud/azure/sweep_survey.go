package azure

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/authorization/armauthorization/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	clusterTag   = "KubernetesCluster"
	scaleSetType = "microsoft.compute/virtualmachinescalesets"
	deleting     = "Deleting"
)

type (
	group  = *armresources.ResourceGroup
	member = *armresources.GenericResourceExpanded
)

// A survey is what one cluster has in the subscription.
type survey struct {
	sweeper
	cluster   string
	resources []sweep.Resource
	// collisions are what kops would delete, although it is not the cluster's.
	collisions []string
	// going is set while Azure is deleting something of the cluster.
	going bool
}

func (s sweeper) survey(ctx context.Context, target sweep.Target) (survey, error) {
	v := survey{sweeper: s, cluster: target.Cluster}
	groups, err := s.groupsOf(ctx, target.Cluster)
	if err != nil {
		return v, err
	}
	specs, specErr := s.Specs(ctx, target)
	sharesGroup := false
	for _, spec := range specs {
		if name := spec.Spec.CloudConfig.Azure.ResourceGroupName; name != "" {
			s.shared.Store(strings.ToLower(name), true)
			sharesGroup = true
		}
	}
	for _, g := range groups {
		// A run takes no group of its cluster's name that exists already. Anyone else's may be shared.
		if specErr != nil && owner.Run(tagsOf(g.Tags)) == "" {
			return v, specErr
		}
		members, err := s.listMembers(ctx, *g.Name)
		if isNotFound(err) {
			continue
		}
		if err != nil {
			return v, err
		}
		v.addGroup(g, members, sharesGroup)
	}
	var gaps sweep.Gaps
	gaps.Note(kindAssignment, v.addAssignments(ctx))
	return v, gaps.Err()
}

// addGroup adds the cluster's own group as one resource. Of any other, it adds the members with the cluster's tag.
func (v *survey) addGroup(g group, members []member, sharesGroup bool) {
	r := sweep.Resource{Kind: kindGroup, ID: *g.Name, Region: *g.Location, Tags: tagsOf(g.Tags)}
	r.Created, _ = time.Parse(time.RFC3339, r.Tags[createdTag]) // Azure does not say.
	r.Going = g.Properties != nil && ptr.Deref(g.Properties.ProvisioningState, "") == deleting
	var own []member
	hasOtherCluster := false
	for _, m := range members {
		name := tagsOf(m.Tags)[clusterTag]
		hasOtherCluster = hasOtherCluster || name != "" && name != v.cluster
		if name == v.cluster {
			own = append(own, m)
			r.Machines += capacityOf(m)
			v.note(m)
		}
	}

	// kops gives a shared group the cluster's tags too, so only the name and the spec tell them apart.
	_, isShared := v.shared.Load(strings.ToLower(r.ID))
	isTagged := r.Tags[clusterTag] == v.cluster
	switch {
	case !strings.EqualFold(r.ID, v.cluster), isShared, isTagged && hasOtherCluster:
		r.Problem, r.Unrelated = "the cluster only shares it", true
	case !isTagged:
		r.Problem = "it has the cluster's name, and not its tag"
	default:
		v.going = v.going || r.Going
		r.Delete = func(ctx context.Context) error { return v.deleteGroup(ctx, *g.Name) }
		v.resources = append(v.resources, r)
		return
	}
	r.Machines = 0
	v.resources = append(v.resources, r)
	if isTagged && !sharesGroup {
		v.collisions = append(v.collisions, *g.ID)
	}
	for _, m := range members {
		if slices.Contains(own, m) {
			v.addMember(m)
		} else if isShared && strings.HasSuffix(typeOf(m), "securitygroups") { // kops does not read their tags.
			v.collisions = append(v.collisions, *m.ID)
		}
	}
}

// note remembers what one of the cluster's resources shows.
func (v *survey) note(m member) {
	v.going = v.going || ptr.Deref(m.ProvisioningState, "") == deleting
	// Only an identity that Azure has made for the resource is here. One that a user has assigned may serve others.
	if m.Identity != nil && m.Identity.PrincipalID != nil {
		v.principals.Add(v.cluster, tagsOf(m.Tags), *m.Identity.PrincipalID)
	}
}

func (v *survey) addMember(m member) {
	r := sweep.Resource{Kind: kindResource, ID: *m.ID, Region: *m.Location, Tags: tagsOf(m.Tags), Created: ptr.Deref(m.CreatedTime, time.Time{})}
	r.Going = ptr.Deref(m.ProvisioningState, "") == deleting
	r.HoldsEtcd = r.Tags["k8s.io_etcd_main"] != ""
	r.Delete = func(ctx context.Context) error { return v.deleteMember(ctx, m) }
	switch typeOf(m) {
	case scaleSetType:
		r.Kind, r.Machines = kindScaleSet, capacityOf(m)
	case "microsoft.network/virtualnetworks", "microsoft.network/routetables":
		// kops tags one that it is given, and names its own after the cluster.
		if !strings.EqualFold(*m.Name, v.cluster) {
			r.Problem, r.Unrelated = "the cluster only shares it", true
		}
	}
	v.resources = append(v.resources, r)
}

// addAssignments finds the roles of the cluster's machines. One is on the state store's account, outside the group.
func (v *survey) addAssignments(ctx context.Context) error {
	principals := v.principals.All(v.cluster)
	api, err := v.api()
	if len(principals) == 0 || err != nil {
		return err
	}
	assignments, err := allPages(ctx, api.assignments.NewListForSubscriptionPager(nil),
		func(page armauthorization.RoleAssignmentsClientListForSubscriptionResponse) []*armauthorization.RoleAssignment {
			return page.Value
		})
	for _, a := range assignments {
		if tags, isOwn := principals[*a.Properties.PrincipalID]; isOwn {
			v.resources = append(v.resources, sweep.Resource{Kind: kindAssignment, ID: *a.ID, Tags: tags, Delete: func(ctx context.Context) error {
				_, err := api.assignments.Delete(ctx, *a.Properties.Scope, *a.Name, nil)
				return brief(err)
			}})
		}
	}
	return err
}

func (s sweeper) deleteGroup(ctx context.Context, name string) error {
	api, err := s.api()
	if err != nil {
		return err
	}
	operation, err := api.groups.BeginDelete(ctx, name, nil)
	return await(ctx, operation, err)
}

// apiVersions has a version for the types, or the whole provider, of what kops and its controllers make.
var apiVersions = map[string]string{
	scaleSetType: "2024-03-01", "microsoft.compute/disks": "2023-04-02", "microsoft.network": "2023-09-01",
}

var errUnknownType = errors.New("the sweeper deletes no resource of this type in a shared group")

func (s sweeper) deleteMember(ctx context.Context, m member) error {
	provider, _, _ := strings.Cut(typeOf(m), "/")
	version := cmp.Or(apiVersions[typeOf(m)], apiVersions[provider])
	if version == "" {
		return errUnknownType
	}
	api, err := s.api()
	if err != nil {
		return err
	}
	operation, err := api.resources.BeginDeleteByID(ctx, *m.ID, version, nil)
	return await(ctx, operation, err)
}

func typeOf(m member) string { return strings.ToLower(*m.Type) }

func capacityOf(m member) int {
	if typeOf(m) != scaleSetType || m.SKU == nil {
		return 0
	}
	return int(ptr.Deref(m.SKU.Capacity, 0))
}
