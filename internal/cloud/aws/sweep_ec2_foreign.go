package aws

// This file lists what lacks the cluster's tags and lies in its network, and what has them and is of no swept kind.

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A placement says how to find a kind's resources in the cluster's own VPCs or subnets.
type placement struct {
	// filter takes the IDs of those, which start with prefix.
	filter, prefix string
}

var inVPC = placement{"vpc-id", "vpc-"}

// listInNetwork is listEC2 that adds the resources in the cluster's network that lack its tags. They are kept, and
// block the network's deletion. judge may return one in another form, or with no ID to drop it.
func listInNetwork[Item any](s *scope, prefix string, place placement,
	describe func(*ec2.Client, []types.Filter) ([]Item, error), view func(*ec2.Client, Item) sweep.Resource,
	judge func(Item, sweep.Resource) sweep.Resource,
) ([]sweep.Resource, error) {
	found, err := listEC2(s, prefix, describe, view)
	index, _ := s.tagIndex() // Without it, no network is known.
	networks := index.ownedWithPrefix(place.prefix)
	if err != nil || len(networks) == 0 {
		return found, err
	}
	client := ec2.NewFromConfig(s.cfg)
	items, err := describe(client, []types.Filter{EC2Filter(place.filter, networks...)})
	if err != nil && !IsDenied(err) {
		return nil, err
	}
	for _, item := range items {
		r := view(client, item)
		isTagged, _ := ownership(r.Tags, s.Cluster)
		if r.ID == "" || isTagged || r.Going {
			continue
		}
		r = judge(item, r)
		if r.ID != "" {
			r.Tags = nil
			found = append(found, r)
		}
	}
	return found, nil
}

func blocker(r sweep.Resource, description string) sweep.Resource {
	why := "it is in the cluster's network, and nothing shows that it is the cluster's"
	if description != "" {
		why += fmt.Sprintf("; it is described as %q", description)
	}
	r = unrelated(r, why)
	r.Blocks = true
	return r
}

func byName[Item any](_ Item, r sweep.Resource) sweep.Resource { return blocker(r, r.Tags["Name"]) }

var ec2ID = regexp.MustCompile(`\b[a-z]+-[0-9a-f]{8,17}\b`)

// judgeInterface drops an interface that goes with one of the cluster's resources, and claims a detached one that has
// only the cluster's security groups, as those have that a CNI plug-in leaks.
func (s *scope) judgeInterface(ctx context.Context, x types.NetworkInterface, r sweep.Resource) sweep.Resource {
	index, _ := s.tagIndex() // It has given the subnet.
	isOwn := func(id string) bool { return index[id].key != "" }
	description := aws.ToString(x.Description)
	if x.Attachment != nil && x.Attachment.InstanceId != nil {
		description = strings.TrimSpace(description + " " + *x.Attachment.InstanceId)
		if isOwn(*x.Attachment.InstanceId) {
			return sweep.Resource{}
		}
	}
	// A service names the owner of its interface in the description. Those of a deleted load balancer stay for minutes.
	balancer, isOfBalancer := strings.CutPrefix(description, "ELB ")
	isOfOwn := slices.ContainsFunc(ec2ID.FindAllString(description, -1), func(id string) bool {
		return isOwn(id) && (strings.HasPrefix(id, "nat-") || strings.HasPrefix(id, "vpce-"))
	})
	if isOfOwn || isOfBalancer && !s.isForeignBalancer(ctx, balancer) {
		return sweep.Resource{}
	}
	isLoose := x.Status == types.NetworkInterfaceStatusAvailable && !aws.ToBool(x.RequesterManaged)
	isUnclaimed := !namesACluster(r.Tags) && !owner.Kept(r.Tags)
	if isLoose && isUnclaimed && s.usesOnlyOwn(ctx, x) {
		return r
	}
	return blocker(r, description)
}

// usesOnlyOwn reports whether the interface's subnet and security groups are the cluster's alone, and will be deleted.
func (s *scope) usesOnlyOwn(ctx context.Context, x types.NetworkInterface) bool {
	ids := []string{aws.ToString(x.SubnetId)}
	for _, group := range x.Groups {
		ids = append(ids, aws.ToString(group.GroupId))
	}
	tags, err := describeTags(ctx, s.cfg, EC2Filter("resource-id", ids...))
	if err != nil || len(x.Groups) == 0 {
		return false
	}
	byID := byResource(tags)
	return !slices.ContainsFunc(ids, func(id string) bool {
		owned, keepReason := ownership(byID[id], s.Cluster)
		return !owned || keepReason != "" || owner.Kept(byID[id])
	})
}

func namesACluster(tags map[string]string) bool {
	for key := range tags {
		if key == legacyTag || key == controllerTag || strings.HasPrefix(key, clusterTagPrefix) {
			return true
		}
	}
	return false
}

// isForeignBalancer takes the name of a classic load balancer, or the end of another's ARN.
func (s *scope) isForeignBalancer(ctx context.Context, name string) bool {
	// These fill notOwned. Their own kinds report their errors.
	_, _ = listClassicBalancers(ctx, s)
	_, _ = listBalancers(ctx, s)
	for id := range s.notOwned.Range {
		if text := fmt.Sprint(id); text == name || strings.HasSuffix(text, ":loadbalancer/"+name) {
			return true
		}
	}
	return false
}

// accountedFor are the types in the tag index that are swept, or that go with one that is.
var accountedFor = []types.ResourceType{
	"instance", "vpc-endpoint", "natgateway", "network-interface", "elastic-ip", "volume", "snapshot", "launch-template", "key-pair",
	"security-group", "internet-gateway", "egress-only-internet-gateway", "subnet", "route-table", "vpc", "dhcp-options",
	"security-group-rule", "spot-instances-request", "fleet",
}

// listUnswept keeps what has the cluster's tag and is of no swept kind, such as an image or a network ACL.
func listUnswept(_ context.Context, s *scope) (found []sweep.Resource, _ error) {
	index, _ := s.tagIndex() // The other kinds report its error.
	for _, id := range slices.Sorted(maps.Keys(index)) {
		kind := index[id].kind
		if !slices.Contains(accountedFor, kind) {
			r := unrelated(sweep.Resource{ID: id}, fmt.Sprintf("it has the cluster's tag, and the sweeper deletes no %s", kind))
			r.Blocks = kind == types.ResourceTypeNetworkAcl
			found = append(found, r)
		}
	}
	return found, nil
}

// strayVolumes are the detached ones that an EBS CSI driver without a cluster's ID has made since the run began.
func (s *scope) strayVolumes(ctx context.Context) (found []sweep.Resource) {
	run, _ := owner.Read(s.Labels)
	if run.Created.IsZero() {
		return nil
	}
	// They would only be listed, so a failure costs no deletion.
	volumes, _ := describeVolumes(ctx, ec2.NewFromConfig(s.cfg), EC2Filter("tag:ebs.csi.aws.com/cluster", "true"), EC2Filter("status", "available"))
	for _, volume := range volumes {
		r := ec2Resource(volume.VolumeId, volume.Tags, nil)
		if !namesACluster(r.Tags) && aws.ToTime(volume.CreateTime).After(run.Created) {
			found = append(found, unrelated(sweep.Resource{ID: r.ID}, "a CSI driver made it during the run, and nothing shows for which cluster"))
		}
	}
	return found
}
