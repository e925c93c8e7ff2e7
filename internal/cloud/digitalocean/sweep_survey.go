package digitalocean

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// These start kops' tags, which end with the cluster's name in dashes.
const clusterTag, controlPlaneTag = "KubernetesCluster:", "KubernetesCluster-Master:"

const unproved = "nothing shows that it is this cluster's"

// A survey is what one cluster has in the account.
type survey struct {
	*sweeper
	client  *godo.Client
	keys    *keyList
	target  sweep.Target
	dashed  string
	holders []holder
	// droplets has the tags of each one's maker. hasStranger is set if one has no known maker.
	droplets    map[int]map[string]string
	hasStranger bool
	// twin is a droplet of a cluster whose name differs only in dots and dashes, and so has the same tags.
	twin string

	resources []sweep.Resource
	// collisions are what kops would delete, although it is not the cluster's.
	collisions []string
}

func (s *sweeper) survey(ctx context.Context, target sweep.Target, keys *keyList) (survey, error) {
	v := survey{sweeper: s, keys: keys, target: target, dashed: kops.Dashed(target.Cluster), droplets: map[int]map[string]string{}}
	all, gaps, err := s.listAll(ctx, target, keys)
	if err != nil {
		return v, err
	}
	v.client, _ = s.api()
	// A spec is older than its resources, so one that is read after them is not missed.
	specs, err := s.Specs(ctx, target, &s.proofs)
	proved := s.proofs.All(target.Cluster)
	if err != nil && len(proved) == 0 {
		return v, err
	}
	etcd := slices.DeleteFunc(slices.Clone(all.volumes), func(volume godo.Volume) bool { return !v.holdsEtcd(volume) })
	if standIn, found := s.standIns.Load(target.Cluster); found {
		specs = append(specs, standIn.(kops.Cluster))
	}
	v.holders = holdersOf(specs, etcd, proved)

	for _, droplet := range all.droplets {
		v.addDroplet(droplet)
	}
	for _, volume := range all.volumes {
		v.addVolume(volume)
	}
	for _, balancer := range all.balancers {
		v.addBalancer(balancer)
	}
	for _, vpc := range all.vpcs {
		v.addVPC(vpc)
	}
	for _, key := range all.keys {
		v.addKey(key)
	}
	return v, gaps.Err()
}

// prove gives r the tags of its maker, and reports whether that is known. isNamed says whether a holder may count as that.
func (v *survey) prove(r *sweep.Resource, id string, isNamed bool) bool {
	for _, h := range v.holders {
		if !isNamed || !h.covers(*r) {
			continue
		}
		v.proofs.Add(v.target.Cluster, h.tags, proofOf(r.Kind, id))
		if r.HoldsEtcd && h.spec != "" {
			v.proofs.Add(v.target.Cluster, h.tags, h.spec)
		}
	}
	r.Tags = v.proofs.Of(v.target.Cluster, proofOf(r.Kind, id))
	return r.Tags != nil
}

// addNamed adds a resource that kops has named or tagged for the cluster. Without proof it counts as a person's if it
// could run as a cluster, or belongs to droplets that do. Otherwise it is only kept.
func (v *survey) addNamed(r sweep.Resource, id string, isExact bool) {
	r.Labelled = true
	switch {
	case v.prove(&r, id, isExact):
	case v.twin != "":
		r.Problem, r.Unrelated, r.SharedWith = "it has the same tag or name", true, "of the droplet "+v.twin
	case r.Kind == kindDroplet, r.HoldsEtcd, v.hasStranger:
		r.Tags = map[string]string{}
	default:
		r.Problem, r.Unrelated = unproved, true
	}
	v.resources = append(v.resources, r)
	if r.Problem != "" || v.target.Foreign != nil && v.target.Foreign(r) {
		v.collisions = append(v.collisions, r.Kind+" "+r.ID)
	}
}

// addSuspect lists a resource that serves no droplet, if it was made while the cluster ran.
func (v *survey) addSuspect(r sweep.Resource, id string) {
	if slices.ContainsFunc(v.holders, func(h holder) bool { return h.covers(r) }) {
		v.suspects.Add(v.target.Cluster, map[string]string{}, id)
	}
	if v.suspects.Of(v.target.Cluster, id) != nil {
		r.Problem, r.Unrelated = "it was made while the cluster ran, and serves no droplet that shows whose it is", true
		v.resources = append(v.resources, r)
	}
}

// addShared adds another cluster's resource that kops would take over for this one.
func (v *survey) addShared(r sweep.Resource, other string) {
	r.Problem, r.Unrelated, r.SharedWith = "kops cannot tell it from this cluster's", true, other
	v.resources = append(v.resources, r)
}

func (v *survey) addDroplet(d godo.Droplet) {
	id := strconv.Itoa(d.ID)
	r := sweep.Resource{Kind: kindDroplet, ID: id, Region: d.Region.Slug, Created: timeOf(d.Created)}
	_, r.Going = v.deleted.Load(d.ID)
	r.Delete = func(ctx context.Context) error {
		_, err := v.client.Droplets.Delete(ctx, d.ID)
		if err == nil {
			v.deleted.Store(d.ID, true)
		}
		return err
	}
	public, _ := d.PublicIPv4() // A new droplet has no addresses.
	private, _ := d.PrivateIPv4()
	r.Addresses = []string{public, private}
	isExact := strings.HasSuffix(d.Name, "."+v.target.Cluster)
	if !isExact && strings.HasSuffix(kops.Dashed(d.Name), v.dashed) {
		v.twin = d.Name
	}
	v.addNamed(r, id, isExact)
	v.droplets[d.ID] = v.proofs.Of(v.target.Cluster, proofOf(kindDroplet, id))
	v.hasStranger = v.hasStranger || v.droplets[d.ID] == nil
}

// servesOnlyOwn reports whether there are droplets, and each is the cluster's and has a known maker.
func (v *survey) servesOnlyOwn(droplets []int) bool {
	return len(droplets) > 0 && !slices.ContainsFunc(droplets, func(id int) bool { return v.droplets[id] == nil })
}

func (v *survey) holdsEtcd(volume godo.Volume) bool {
	return slices.Contains(volume.Tags, clusterTag+v.dashed) && etcdVolume.MatchString(volume.Name)
}

// etcdVolume matches kops' name for one. The group is the cluster's name, or as much of it as fits.
var etcdVolume = regexp.MustCompile(`^kops-.*?-etcd-[a-z]+-(.*)$`)

const maxVolumeName = 64

func (v *survey) addVolume(volume godo.Volume) {
	r := sweep.Resource{Kind: kindVolume, ID: volume.Name, Region: volume.Region.Slug, Created: volume.CreatedAt, HoldsEtcd: v.holdsEtcd(volume)}
	r.Delete = func(ctx context.Context) error { return errorOf(v.client.Storage.DeleteVolume(ctx, volume.ID)) }
	cut := etcdVolume.FindStringSubmatch(volume.Name)
	isOfCSI := strings.HasPrefix(volume.Name, "pvc-") && strings.Contains(volume.Description, "CSI driver")
	switch {
	case r.HoldsEtcd:
		v.addNamed(r, volume.ID, !v.hasStranger)
	case v.prove(&r, volume.ID, isOfCSI && v.servesOnlyOwn(volume.DropletIDs)):
		v.resources = append(v.resources, r)
	case isOfCSI && len(volume.DropletIDs) == 0:
		v.addSuspect(r, volume.ID)
	case strings.Contains(volume.Name, v.dashed):
		v.collisions = append(v.collisions, kindVolume+" "+volume.Name)
	case cut != nil && len(volume.Name) == maxVolumeName && strings.HasPrefix(v.dashed, cut[1]):
		v.addShared(r, "whose name starts with "+cut[1])
	}
}

func (v *survey) addBalancer(b godo.LoadBalancer) {
	r := sweep.Resource{Kind: kindBalancer, ID: b.Name, Created: timeOf(b.Created), Addresses: []string{b.IP}}
	if b.Region == nil { // It is a global one, which neither kops nor its controller makes.
		return
	}
	r.Region = b.Region.Slug
	r.Delete = func(ctx context.Context) error { return errorOf(v.client.LoadBalancers.Delete(ctx, b.ID)) }
	switch {
	case b.Tag == controlPlaneTag+v.dashed:
		v.addNamed(r, b.ID, !v.hasStranger)
	case v.prove(&r, b.ID, v.servesOnlyOwn(b.DropletIDs)):
		v.resources = append(v.resources, r)
	case strings.Contains(b.Tag, controlPlaneTag+v.dashed), strings.Contains(b.Name, "api-"+v.dashed):
		v.addShared(r, strings.TrimPrefix(b.Name, "api-"))
		v.collisions = append(v.collisions, kindBalancer+" "+b.Name)
	case b.Tag == "" && len(b.DropletIDs) == 0:
		v.addSuspect(r, b.ID)
	}
}

func (v *survey) addVPC(vpc *godo.VPC) {
	if vpc.Name != "vpc-"+v.dashed {
		return
	}
	r := sweep.Resource{Kind: kindVPC, ID: vpc.Name, Region: vpc.RegionSlug, Created: vpc.CreatedAt}
	r.Delete = func(ctx context.Context) error { return errorOf(v.client.VPCs.Delete(ctx, vpc.ID)) }
	if vpc.Default {
		r.Problem, r.Unrelated = "it is its region's default, which cannot be deleted", true
	}
	v.addNamed(r, vpc.ID, !v.hasStranger)
}

// addKey takes the keys of earlier clusters of the name too, since a key has no age. Droplets do not need theirs once they run.
func (v *survey) addKey(key godo.Key) {
	prefix := "kubernetes." + v.target.Cluster + "-"
	r := sweep.Resource{Kind: kindKey, ID: key.Name}
	r.Delete = func(ctx context.Context) error {
		v.keys.isFresh.Store(false)
		return errorOf(v.client.Keys.DeleteByID(ctx, key.ID))
	}
	switch {
	case key.Name == prefix+key.Fingerprint:
		if !v.prove(&r, strconv.Itoa(key.ID), !v.hasStranger) {
			r.Problem, r.Unrelated = unproved, true
		}
		v.resources = append(v.resources, r)
	case strings.HasPrefix(key.Name, prefix):
		v.collisions = append(v.collisions, kindKey+" "+key.Name)
	}
}
