package awssweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/kopsname"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
)

// NameCollisions implements sweep.KopsChecker. kops finds queues, rules and key pairs by the
// prefix of their names. One whose tags may not be read counts as another cluster's.
func (p Provider) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	target.Kinds, target.Tolerate = []string{kindQueue, kindRule}, nil
	listed := &session{Provider: p}
	listing, err := sweep.List(ctx, listed, target)
	var ids []string
	for _, r := range listing.Kept {
		ids = append(ids, r.ID)
	}
	for _, region := range slices.Sorted(maps.Keys(listed.scopes)) {
		s := listed.scopes[region]
		for id := range s.notOwned.Range {
			ids = append(ids, fmt.Sprint(id))
		}
		pairs, pairsErr := otherClustersKeyPairs(ctx, s)
		ids, err = append(ids, pairs...), errors.Join(err, pairsErr)
	}
	slices.Sort(ids)
	return ids, err
}

// otherClustersKeyPairs ignores a key pair without tags, because old releases of kops did not tag them.
func otherClustersKeyPairs(ctx context.Context, s *scope) (names []string, err error) {
	input := &ec2.DescribeKeyPairsInput{}
	input.Filters = append(input.Filters, awsx.Filter("key-name", "kubernetes."+s.Cluster+"-*"))
	out, err := ec2.NewFromConfig(s.cfg).DescribeKeyPairs(ctx, input)
	if err != nil {
		return nil, newGap(kindKeyPair, s.Region, "", err)
	}
	for _, pair := range out.KeyPairs {
		tags := ec2Resource(pair.KeyPairId, pair.Tags, nil).Tags
		if owned, keepReason := ownership(tags, s.Cluster); len(tags) > 0 && (!owned || keepReason != "") {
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
