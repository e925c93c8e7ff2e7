package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// NameCollisions implements sweep.KopsChecker. kops finds queues, rules, key pairs and records by their
// names, and deletes the other kinds even if a second cluster has tagged them too.
func (p Sweeper) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	checks := []func() ([]string, error){
		func() ([]string, error) { return p.foundByPrefix(ctx, target) },
		func() ([]string, error) { return p.sharedResources(ctx, target, false) },
		func() ([]string, error) { return p.sharedInEC2(ctx, target) },
		func() ([]string, error) { return p.othersRecords(ctx, target) },
	}
	for _, region := range target.Regions {
		checks = append(checks, func() ([]string, error) { return p.otherClustersKeyPairs(ctx, target.Cluster, region) })
	}
	found, errs := parallel.Map(len(checks), checks, func(check func() ([]string, error)) ([]string, error) { return check() })
	ids := slices.Concat(found...)
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(errs...)
}

var kindsFoundByPrefix = []string{kindQueue, kindRule}

// foundByPrefix returns the queues and rules that are not the cluster's alone. One whose tags may not be read
// counts as another cluster's.
func (p Sweeper) foundByPrefix(ctx context.Context, target sweep.Target) (ids []string, err error) {
	target.Kinds, target.Tolerate = kindsFoundByPrefix, nil
	listed := &session{Sweeper: p}
	listing, err := sweep.List(ctx, listed, target)
	for _, r := range listing.Kept {
		ids = append(ids, r.ID)
	}
	for _, s := range listed.scopes {
		for id := range s.notOwned.Range {
			ids = append(ids, fmt.Sprint(id))
		}
	}
	return ids, err
}

// sharedResources returns what kops would delete by its tags although a second cluster has tagged it too,
// either in EC2 or in the other services.
func (p Sweeper) sharedResources(ctx context.Context, target sweep.Target, inEC2 bool) (ids []string, err error) {
	target.Kinds, target.Foreign = nil, nil
	for _, k := range kinds {
		if k.kopsDeletes && k.inEC2 == inEC2 && !slices.Contains(kindsFoundByPrefix, k.name) {
			target.Kinds = append(target.Kinds, k.name)
		}
	}
	// kops has the same credentials, and deletes nothing that it may not list.
	target.Tolerate = sweep.Gap.Denied
	listing, err := sweep.List(ctx, p, target)
	for _, r := range listing.Kept {
		if !r.Unrelated {
			ids = append(ids, r.ID)
		}
	}
	return ids, err
}

// sharedInEC2 usually needs one call in each region. It lists the kinds only if the tags show a shared resource
// or cannot be read, since the tags of a deleted resource remain for a while.
func (p Sweeper) sharedInEC2(ctx context.Context, target sweep.Target) ([]string, error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	for _, region := range target.Regions {
		tags, err := describeTags(ctx, inRegion(cfg, region), EC2Filter("key", clusterTagPrefix+"*", legacyTag))
		if err != nil || showSharing(tags, target.Cluster) {
			return p.sharedResources(ctx, target, true)
		}
	}
	return nil, nil
}

func showSharing(tags []types.TagDescription, cluster string) bool {
	for _, ofResource := range byResource(tags) {
		_, keepReason := ownership(ofResource, cluster)
		if keepReason != "" {
			return true
		}
	}
	return false
}

// otherClustersKeyPairs ignores a key pair without tags, because old releases of kops did not tag them.
func (p Sweeper) otherClustersKeyPairs(ctx context.Context, cluster, region string) (names []string, err error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	input := &ec2.DescribeKeyPairsInput{}
	input.Filters = append(input.Filters, EC2Filter("key-name", "kubernetes."+cluster+"-*"))
	out, err := ec2.NewFromConfig(inRegion(cfg, region)).DescribeKeyPairs(ctx, input)
	if err != nil {
		return nil, newGap(kindKeyPair, region, "", err)
	}
	for _, pair := range out.KeyPairs {
		tags := ec2Resource(pair.KeyPairId, pair.Tags, nil).Tags
		if owned, keepReason := ownership(tags, cluster); len(tags) > 0 && (!owned || keepReason != "") {
			names = append(names, aws.ToString(pair.KeyName))
		}
	}
	return names, nil
}

// othersRecords returns nothing if the listing is denied, since kops then deletes no record.
func (p Sweeper) othersRecords(ctx context.Context, target sweep.Target) (names []string, err error) {
	if target.DNS == sweep.DNSNone || kops.InDomain(target.Cluster, kops.LocalDomain) {
		return nil, nil
	}
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	client := route53.NewFromConfig(cfg)
	zones, err := HostedZones(ctx, client, target.Cluster)
	for _, zone := range zones {
		sets, listErr := recordsBeneath(ctx, client, zone.Id, target.Cluster)
		names = append(names, sweep.OthersClaimsAtKopsHosts(target.Cluster, plainRecords(sets))...)
		err = cmp.Or(err, listErr)
	}
	if err != nil && !IsDenied(err) {
		return names, newGap(kindRecord, "", "", err)
	}
	return names, nil
}

// DeletedByKops implements sweep.KopsChecker.
func (Sweeper) DeletedByKops(cluster string, gap sweep.Gap) bool {
	if gap.Kind == kindQueue && len(kops.Dashed(cluster)) > inQueueName {
		return false // kops shortens the name when it makes the queue, and not when it looks for it.
	}
	return gap.ID == "" && slices.ContainsFunc(kinds, func(k kind) bool { return k.name == gap.Kind && k.kopsDeletes })
}

// FindBlockers implements sweep.KopsChecker. It lists the kinds that keep a network from being deleted.
func (p Sweeper) FindBlockers(ctx context.Context, target sweep.Target) (sweep.Blockers, error) {
	target.Kinds = []string{
		kindGroup, kindInstance, kindNAT, kindEndpoint, kindInterface, kindUnswept,
		"security-group", "load-balancer", "subnet", "route-table", "internet-gateway",
	}
	listing, err := sweep.List(ctx, p, target)
	var blockers sweep.Blockers
	hasMachine := slices.ContainsFunc(listing.Owned, func(r sweep.Resource) bool { return r.Kind == kindInstance })
	for _, r := range listing.Owned {
		switch {
		case r.Going:
			blockers.Going = true
		case isHiddenFromKops(r, target.Cluster):
			blockers.Hidden = append(blockers.Hidden, r)
		case r.Kind == kindInterface && !hasMachine && err == nil:
			// kops has not listed an interface that was still attached.
			blockers.InTheWay = append(blockers.InTheWay, r)
		}
	}
	for _, r := range listing.Kept {
		if r.Blocks {
			blockers.InTheWay = append(blockers.InTheWay, r)
		}
	}
	return blockers, err
}

// isHiddenFromKops reports whether kops is certain not to find r. kops finds security groups and detached
// interfaces by either tag, and NAT gateways and their addresses by routes.
func isHiddenFromKops(r sweep.Resource, cluster string) bool {
	switch r.Kind {
	case kindEndpoint:
		return true
	case kindGroup, kindInstance, "load-balancer":
		return r.Tags[legacyTag] == ""
	}
	hasKopsTag := r.Tags[legacyTag] != "" || r.Tags[clusterTagPrefix+cluster] != ""
	return !hasKopsTag
}
