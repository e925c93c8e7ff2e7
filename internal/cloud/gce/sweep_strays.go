package gce

import (
	"slices"
)

// strayRules are the part of ownership that looks at what the other rules have passed over.
type strayRules struct{ ownership }

// listStrays keeps, so that the report names them, the snapshots and the Services' addresses that are newer than
// the cluster and that nothing ties to any cluster.
func (o strayRules) listStrays() {
	start, known := o.proved.startOf(o.cluster)
	if !known {
		return
	}
	for _, it := range slices.Concat(o.items[addresses], o.items[snapshots]) {
		if o.isDecided(it.link) || it.created.Before(start) || it.labels[kopsClusterLabel] != "" {
			continue
		}
		if o.isStrayAddress(it) {
			o.keep(it, "it is a Service's and newer than the cluster, but nothing shows whose")
		} else if o.isStraySnapshot(it) {
			o.keep(it, "it is newer than the cluster, but its disk is gone and nothing shows whose it was")
		}
	}
}

func (o strayRules) isStrayAddress(it item) bool {
	if it.link.Collection() != addresses || !serviceName.MatchString(it.name()) {
		return false
	}
	// Any other part of the load balancer would have proved the address, had it been the cluster's.
	hasFirewall := slices.ContainsFunc(o.items[firewalls], func(firewall item) bool { return idIn(serviceFirewall, firewall.name()) == it.name() })
	hasRule := slices.ContainsFunc(o.items[forwardingRules], func(rule item) bool { return rule.name() == it.name() })
	return !hasFirewall && !hasRule
}

func (o strayRules) isStraySnapshot(it item) bool {
	if it.link.Collection() != snapshots || !isByDriver(it) {
		return false
	}
	return slices.ContainsFunc(it.used(disks), func(disk resourceLink) bool { return o.isGone(disk, it) })
}
