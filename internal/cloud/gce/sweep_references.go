package gce

import (
	"fmt"
	"slices"
	"strings"
)

// referenceRules are the part of ownership that follows the references of what is already known to be the
// cluster's. They need no list of kops' names, to which each release may add.
type referenceRules struct{ ownership }

// findByReference goes from the backends to the forwarding rules, and from those back down to the health checks.
func (o referenceRules) findByReference() {
	for _, collection := range []string{backendServices, forwardingRules, addresses, targetPools, backendServices, httpChecks, healthChecks, routers} {
		for _, it := range o.items[collection] {
			isDeletable := it.link.Region() != "" || collection == httpChecks || collection == healthChecks
			if isDeletable && !o.isDecided(it.link) && o.isProvedByReference(it) {
				o.decisions[it.link] = decision{byReference: true}
			}
		}
	}
}

// isProvedByReference also needs the cluster's name at the end of the resource's, since anyone may put something in
// the cluster's subnet. A backend service of only the cluster's groups needs none, as in kops.
func (o referenceRules) isProvedByReference(it item) bool {
	groups := it.used(instanceGroups)
	switch {
	case it.labels[kopsClusterLabel] != "" && !o.hasLabel(it):
		return false
	case len(groups) > 0:
		return !slices.ContainsFunc(groups, func(group resourceLink) bool { return !o.isOwnGroup(group) }) || o.proved.has(o.cluster, it)
	case !o.hasKopsName(it):
		return false
	}
	return o.proved.has(o.cluster, it) || o.usesOwn(it, subnets) || o.usesOwn(it, backendServices) || o.usesOwn(it, targetPools) || o.servesOwnBalancer(it)
}

func (o referenceRules) servesOwnBalancer(it item) bool {
	parts := slices.Concat(o.items[forwardingRules], o.items[targetPools], o.items[backendServices])
	return slices.ContainsFunc(parts, func(part item) bool { return o.owns(part.link) && part.dependsOn(it) })
}

// isOwnGroup reports whether link is the instance group of one of the cluster's managed groups.
func (o referenceRules) isOwnGroup(link resourceLink) bool {
	manager := strings.Replace(string(link), "/"+instanceGroups+"/", "/"+managers+"/", 1)
	return link.Collection() == instanceGroups && o.owns(resourceLink(manager))
}

// listBlockers keeps, so that the report names them, the resources that are not the cluster's and that use its
// network, its subnets or its groups. Templates and managed groups block nothing, though their instances do.
func (o referenceRules) listBlockers() {
	for _, collection := range []string{forwardingRules, backendServices, instances, instanceGroups, addresses, routes, firewalls, routers, subnets} {
		for _, it := range o.items[collection] {
			i := slices.IndexFunc(it.uses, o.canBeBlocked)
			if i < 0 || o.owns(it.link) || o.goesByItself(it) {
				continue
			}
			d := o.decisions[it.link]
			d.blocks = true
			if d.keepReason == "" {
				d.keepReason = fmt.Sprintf("it uses %s/%s, but nothing shows that it is the cluster's", it.uses[i].Collection(), it.uses[i].Name())
			}
			if it.description != "" {
				d.keepReason += fmt.Sprintf("; its description is %.200q", it.description)
			}
			o.decisions[it.link] = d
		}
	}
}

func (o referenceRules) canBeBlocked(link resourceLink) bool {
	isNetwork := link.Collection() == networks || link.Collection() == subnets
	return isNetwork && o.owns(link) || o.isOwnGroup(link)
}

// goesByItself reports whether Compute deletes it together with the network or the managed group that it belongs to.
func (o referenceRules) goesByItself(it item) bool {
	if it.link.Collection() == routes {
		return it.automatic || strings.HasPrefix(it.name(), "default-route-")
	}
	return o.isOwnGroup(it.link)
}
