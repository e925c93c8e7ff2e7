package awssweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/kopsname"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/parallel"
)

// NameCollisions implements sweep.KopsChecker. kops finds queues, rules and key pairs by the
// prefix of their names. One whose tags may not be read counts as another cluster's.
func (p Provider) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	target.Kinds, target.Tolerate = []string{kindQueue, kindRule}, nil
	listed := &session{Provider: p}
	var listing sweep.Listing
	var err error
	var wg sync.WaitGroup
	wg.Go(func() { listing, err = sweep.List(ctx, listed, target) })
	pairs, pairErrs := parallel.Map(readsAtOnce, target.Regions, func(region string) ([]string, error) {
		return p.otherClustersKeyPairs(ctx, target.Cluster, region)
	})
	wg.Wait()
	ids := slices.Concat(pairs...)
	for _, r := range listing.Kept {
		ids = append(ids, r.ID)
	}
	for _, s := range listed.scopes {
		for id := range s.notOwned.Range {
			ids = append(ids, fmt.Sprint(id))
		}
	}
	slices.Sort(ids)
	return ids, errors.Join(err, errors.Join(pairErrs...))
}

// otherClustersKeyPairs ignores a key pair without tags, because old releases of kops did not tag them.
func (p Provider) otherClustersKeyPairs(ctx context.Context, cluster, region string) (names []string, err error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	input := &ec2.DescribeKeyPairsInput{}
	input.Filters = append(input.Filters, awsx.Filter("key-name", "kubernetes."+cluster+"-*"))
	out, err := ec2.NewFromConfig(awsx.In(cfg, region)).DescribeKeyPairs(ctx, input)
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

// DeletedByKops implements sweep.KopsChecker.
func (Provider) DeletedByKops(cluster string, gap sweep.Gap) bool {
	if gap.Kind == kindQueue && len(kopsname.Dashed(cluster)) > inQueueName {
		return false // kops shortens the name when it makes the queue, and not when it looks for it.
	}
	return gap.ID == "" && slices.ContainsFunc(kinds, func(k kind) bool { return k.name == gap.Kind && k.kopsDeletes })
}

// FindBlockers implements sweep.KopsChecker. It lists the kinds that keep a network from being deleted.
func (p Provider) FindBlockers(ctx context.Context, target sweep.Target) (sweep.Blockers, error) {
	target.Kinds = []string{KindGroup, KindInstance, kindNAT, kindEndpoint}
	listing, err := sweep.List(ctx, p, target)
	var blockers sweep.Blockers
	for _, r := range listing.Owned {
		blockers.Going = blockers.Going || r.Going
		if !r.Going && isHiddenFromKops(r) {
			blockers.Hidden = append(blockers.Hidden, r)
		}
	}
	return blockers, err
}

// isHiddenFromKops reports whether kops is certain not to find r. kops finds security groups and detached
// interfaces by either tag, and NAT gateways and their addresses by routes.
func isHiddenFromKops(r sweep.Resource) bool {
	switch r.Kind {
	case kindEndpoint:
		return true
	case KindGroup, KindInstance:
		return r.Tags[legacyTag] == ""
	}
	return false
}
