package gce

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// NameCollisions implements sweep.KopsChecker.
func (p Sweeper) NameCollisions(ctx context.Context, target sweep.Target) ([]string, error) {
	snap, err := p.listCompute(ctx, target)
	return snap.collisions(target.Regions), err
}

func (p Sweeper) listCompute(ctx context.Context, target sweep.Target) (snapshot, error) {
	s, err := p.newSession(ctx)
	if err != nil {
		return snapshot{}, err
	}
	snap := s.snapshot(ctx, &sweep.Scope{Target: target}, false)
	for _, collection := range slices.Sorted(maps.Keys(snap.errs)) {
		if collection != snapshots { // kops does not touch those.
			return snap, snap.errs[collection]
		}
	}
	return snap, nil
}

// collisions returns the resources that kops would delete, although they are not the cluster's. kops looks
// only in the cluster's region, except for disks.
func (o ownership) collisions(regions []string) (ids []string) {
	for _, c := range collections {
		for _, it := range o.items[c.name] {
			region := it.link.Region()
			inReach := region == "" || len(regions) == 0 || slices.Contains(regions, region) || c.name == disks
			if inReach && !o.owns(it.link) && o.kopsDeletes(it) {
				ids = append(ids, string(it.link))
			}
		}
	}
	return ids
}

// kopsDeletes follows the rules by which `kops delete cluster` selects resources.
func (o ownership) kopsDeletes(it item) bool {
	dashed := string(o.names)
	hash := kops.NameHash(string(o.names))
	looksOwn := strings.HasSuffix(it.name(), "-"+dashed) || strings.Contains(it.name(), hash)
	switch it.link.Collection() {
	case templates:
		return it.anyCluster == o.cluster
	case targetPools, forwardingRules, addresses, routers:
		return looksOwn && it.link.Region() != ""
	case subnets:
		return looksOwn && o.usedByOwn(it, templates)
	case networks:
		return it.name() == o.names.network() && o.usedByOwn(it, templates)
	case disks:
		return o.hasLabel(it)
	case backendServices:
		isOwnGroup := func(group resourceLink) bool {
			return slices.ContainsFunc(o.items[managers], func(m item) bool { return o.owns(m.link) && m.name() == group.Name() })
		}
		return it.link.Region() != "" && !slices.ContainsFunc(it.used(instanceGroups), func(group resourceLink) bool { return !isOwnGroup(group) }) &&
			len(it.used("networkEndpointGroups")) == 0
	case firewalls:
		hasOtherTarget := slices.ContainsFunc(it.targetTags, func(tag string) bool { return !strings.HasPrefix(tag, dashed+"-") && !strings.Contains(tag, hash) })
		return len(it.targetTags) > 0 && !hasOtherTarget && (looksOwn || strings.HasPrefix(it.name(), "k8s-"))
	case routes:
		matches, _ := o.names.isRoute(it.name())
		return matches && !slices.ContainsFunc(o.items[instances], func(instance item) bool { return slices.Contains(it.uses, instance.link) })
	}
	return false
}

// DeletedByKops implements sweep.KopsChecker. On GCE, kops can miss resources of any kind and still succeed.
func (Sweeper) DeletedByKops(string, sweep.Gap) bool { return false }

// FindBlockers implements sweep.KopsChecker. kops does not find internal load balancers, which block the subnet.
func (p Sweeper) FindBlockers(ctx context.Context, target sweep.Target) (sweep.Blockers, error) {
	snap, err := p.listCompute(ctx, target)
	var blockers sweep.Blockers
	if err != nil {
		return blockers, err // Without its group or template, a resource of the cluster looks foreign.
	}
	for _, c := range collections {
		for _, it := range snap.items[c.name] {
			d := snap.decisions[it.link]
			isOwn := snap.owns(it.link)
			blockers.Going = blockers.Going || isOwn && it.stopping
			r := sweep.Resource{Kind: c.kind, ID: it.name(), Region: it.link.Region(), Problem: d.keepReason}
			switch {
			case d.blocks:
				blockers.InTheWay = append(blockers.InTheWay, r)
			case isOwn && snap.isHiddenBlocker(it):
				blockers.Hidden = append(blockers.Hidden, r)
			}
		}
	}
	return blockers, nil
}

// isHiddenBlocker reports whether one of the cluster's resources blocks its network, and kops does not list it.
func (o ownership) isHiddenBlocker(it item) bool {
	if it.link.Collection() == firewalls {
		// kops takes a Service's firewalls only if its load balancer is external, and has then deleted them at once.
		return o.names.prefixOf(it.name()) == "" && o.usesOwn(it, networks)
	}
	return o.decisions[it.link].ofService && (o.usesOwn(it, networks) || o.usesOwn(it, subnets))
}
