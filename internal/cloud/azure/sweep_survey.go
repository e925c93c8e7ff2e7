package azure

import (
	"cmp"
	"context"
	"errors"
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
	specs, specErr := s.Specs(ctx, target, &s.principals)
	sharesGroup := false
	for _, spec := range specs {
		if name := spec.Spec.CloudConfig.Azure.ResourceGroupName; name != "" {
			s.shared.Store(shareOf(target.Cluster, name), true)
			sharesGroup = true
		}
	}
	groups, err := s.groupsOf(ctx, target.Cluster)
	if err != nil {
		return v, err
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

// addGroup adds the cluster's own group as one resource, and of any other the members that are the cluster's.
func (v *survey) addGroup(g group, members []member, sharesGroup bool) {
	r := sweep.Resource{Kind: kindGroup, ID: *g.Name, Region: *g.Location, Tags: tagsOf(g.Tags)}
	r.Created, _ = time.Parse(time.RFC3339, r.Tags[createdTag]) // Azure does not say.
	r.Going = g.Properties != nil && ptr.Deref(g.Properties.ProvisioningState, "") == deleting
	machines, holdsOthers := 0, false
	for _, m := range members {
		name := tagsOf(m.Tags)[clusterTag]
		if name == v.cluster {
			machines += capacityOf(m)
			v.note(m)
		} else {
			holdsOthers = holdsOthers || name != "" || isOlder(m, r.Created)
		}
	}

	// kops gives a shared group the cluster's tags too, so only its name, its content and the spec tell them apart.
	_, isShared := v.shared.Load(shareOf(v.cluster, r.ID))
	isNamed, isTagged := strings.EqualFold(r.ID, v.cluster), r.Tags[clusterTag] == v.cluster
	switch {
	case !isNamed, isShared, isTagged && holdsOthers:
		r.Problem, r.Unrelated = onlyShared, true
	case !isTagged && r.Tags[clusterTag] != "":
		r.Problem, r.Unrelated, r.SharedWith = "the cluster "+r.Tags[clusterTag]+" shares it", true, r.Tags[clusterTag]
	case !isTagged:
		r.Problem = "it has the cluster's name, and not its tag"
	default:
		r.Machines, v.going = machines, v.going || r.Going
		r.Delete = func(ctx context.Context) error { return v.deleteGroup(ctx, *g.Name) }
		v.resources = append(v.resources, r)
		return
	}
	v.resources = append(v.resources, r)
	if isTagged && !sharesGroup {
		v.collisions = append(v.collisions, *g.ID)
	}
	for _, m := range members {
		isNew := isTagged && !r.Created.IsZero() && !isOlder(m, r.Created)
		v.addMember(m, isNew)
		isSecurityGroup := strings.HasSuffix(typeOf(m), "securitygroups") // kops does not read their tags.
		if isSecurityGroup && (isShared || isNamed) && tagsOf(m.Tags)[clusterTag] != v.cluster {
			v.collisions = append(v.collisions, *m.ID)
		}
	}
}

const onlyShared = "the cluster only shares it"

// shareOf is the key of a cluster's group in memory.shared.
func shareOf(cluster, group string) string { return cluster + "/" + strings.ToLower(group) }

// isOlder reports whether a resource was there before a cluster, by more than the clock of upstream's deployer may be wrong.
func isOlder(m member, cluster time.Time) bool {
	return m.CreatedTime != nil && m.CreatedTime.Before(cluster.Add(-5*time.Minute))
}

// note remembers what one of the cluster's resources shows.
func (v *survey) note(m member) {
	v.going = v.going || ptr.Deref(m.ProvisioningState, "") == deleting
	// Only an identity that Azure has made for the resource is here. One that a user has assigned may serve others.
	if m.Identity != nil && m.Identity.PrincipalID != nil {
		v.principals.Add(v.cluster, tagsOf(m.Tags), *m.Identity.PrincipalID)
	}
}

// addMember takes a resource of a shared group. isNew says whether it was made since the cluster.
func (v *survey) addMember(m member, isNew bool) {
	r := sweep.Resource{Kind: kindResource, ID: *m.ID, Region: *m.Location, Tags: tagsOf(m.Tags), Created: ptr.Deref(m.CreatedTime, time.Time{})}
	r.Going = ptr.Deref(m.ProvisioningState, "") == deleting
	r.HoldsEtcd = r.Tags["k8s.io_etcd_main"] != ""
	r.Delete = func(ctx context.Context) error { return v.deleteMember(ctx, m) }
	// The cloud's controller tags a Service's address, and only names its load balancers.
	isBalancer := typeOf(m) == "microsoft.network/loadbalancers" && strings.TrimSuffix(*m.Name, "-internal") == v.cluster
	isOfService := isNew && (isBalancer || r.Tags["k8s-azure-cluster-name"] == v.cluster)
	isNetwork := typeOf(m) == "microsoft.network/virtualnetworks" || typeOf(m) == "microsoft.network/routetables"
	switch {
	case isNew && r.Tags[clusterTag] == "" && r.Tags["kubernetes.io-created-for-pv-name"] != "":
		r.Problem, r.Unrelated = "a CSI driver made it while the cluster ran, and nothing shows whose it is", true
	case r.Tags[clusterTag] != v.cluster && !isOfService:
		return
	case typeOf(m) == scaleSetType:
		r.Kind, r.Machines = kindScaleSet, capacityOf(m)
	case isNetwork && !strings.EqualFold(*m.Name, v.cluster):
		// kops tags one that it is given, and attaches its own NAT gateway and security group to such a network.
		r.Problem, r.Unrelated, r.Blocks = onlyShared, true, true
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
	err = await(ctx, operation, err)
	if (err == nil || isNotFound(err)) && m.CreatedTime != nil {
		s.deleted.Store(lifeOf(m), true)
	}
	return err
}

func typeOf(m member) string { return strings.ToLower(*m.Type) }

func capacityOf(m member) int {
	if typeOf(m) != scaleSetType || m.SKU == nil {
		return 0
	}
	return int(ptr.Deref(m.SKU.Capacity, 0))
}
