package gce

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// This file decides which Compute resources are a cluster's. Each needs an exact label, an exact name as kops
// makes it, or a reference to a resource that is the cluster's. It makes no call.

// A decision is the result for one resource that looks like the cluster's.
type decision struct {
	// keepReason is "" if the resource is to be deleted.
	keepReason string
	// ofService is set for a part of a Service's load balancer.
	ofService bool
	// byReference is set if only a reference to or from another resource shows it to be the cluster's.
	byReference bool
	// blocks is set for a kept resource that one of the cluster's cannot go before.
	blocks bool
	// sharedWith is another cluster that gives a resource the same name.
	sharedWith string
}

// ownership holds the decisions about one listing of a project.
type ownership struct {
	cluster   string
	names     names
	origin    origin
	proved    *Proved
	items     map[string][]item
	decisions map[resourceLink]decision
}

// decide looks at items, which are keyed by collection. Each step uses the decisions of the ones before it.
func decide(cluster string, known origin, proved *Proved, items map[string][]item) ownership {
	o := ownership{cluster: cluster, names: namesOf(cluster), origin: known, proved: proved, items: items, decisions: map[resourceLink]decision{}}
	o.findMachines()
	for _, template := range items[templates] {
		if o.owns(template.link) {
			o.origin.addLabels(template.labels)
			proved.noteStart(cluster, template)
		}
	}
	networkRules{o}.findNetworks()
	o.findFirewalls()
	o.findAPIBalancers()
	o.findServiceBalancers()
	referenceRules{o}.findByReference()
	o.findDisks()
	o.findRoutes()
	o.keepWhatOthersUse()
	snapshotRules{o}.findSnapshots()
	o.keepIfNameIsAmbiguous()
	strayRules{o}.listStrays()
	referenceRules{o}.listBlockers()
	for _, found := range items {
		for _, it := range found {
			if o.outlastsItsProof(it) {
				proved.add(cluster, it)
			}
		}
	}
	return o
}

// outlastsItsProof reports whether it is shown to be the cluster's by something that may be deleted before it.
func (o ownership) outlastsItsProof(it item) bool {
	switch it.link.Collection() {
	case snapshots:
		return o.usesOwn(it, disks)
	case routes, networks, subnets:
		return o.owns(it.link)
	}
	d := o.decisions[it.link]
	return d.ofService || d.byReference
}

func (o ownership) owns(link resourceLink) bool {
	d, found := o.decisions[link]
	return found && d.keepReason == ""
}

// isDecided reports whether a resource is the cluster's, or is kept because it looks so.
func (o ownership) isDecided(link resourceLink) bool {
	_, found := o.decisions[link]
	return found
}

func (o ownership) exists(link resourceLink) bool {
	return slices.ContainsFunc(o.items[link.Collection()], func(it item) bool { return it.link == link })
}

func (o ownership) usesOwn(it item, collection string) bool {
	return slices.ContainsFunc(it.used(collection), o.owns)
}

func (o ownership) claim(it item) { o.decisions[it.link] = decision{} }

func (o ownership) keep(it item, reason string) {
	o.decisions[it.link] = decision{keepReason: reason}
}

func (o ownership) claimIf(collection string, owned func(item) bool) {
	for _, it := range o.items[collection] {
		if owned(it) {
			o.claim(it)
		}
	}
}

func (o ownership) hasLabel(it item) bool { return it.labels[kopsClusterLabel] == string(o.names) }

// hasKopsName reports whether its name ends as those that kops gives to this cluster's resources.
func (o ownership) hasKopsName(it item) bool { return o.names.prefixOf(it.name()) != "" }

func (o ownership) findMachines() {
	for _, collection := range []string{templates, instances} {
		for _, it := range o.items[collection] {
			if it.cluster == o.cluster {
				o.claim(it)
			} else if o.hasLabel(it) && it.cluster == "" {
				o.keep(it, "it has the cluster's label, but not the metadata that kops sets")
			}
		}
	}
	o.claimIf(managers, func(it item) bool { return it.link.Zone() != "" && o.usesOwn(it, templates) })
}

// usedByOwn reports whether one of the cluster's resources in a collection refers to it.
func (o ownership) usedByOwn(it item, collection string) bool {
	return slices.ContainsFunc(o.items[collection], func(user item) bool { return o.owns(user.link) && slices.Contains(user.uses, it.link) })
}

// claimUnless keeps it if there is a reason to.
func (o ownership) claimUnless(it item, keepReason string) {
	o.decisions[it.link] = decision{keepReason: keepReason}
}

func (o ownership) findFirewalls() {
	for _, it := range o.items[firewalls] {
		switch {
		case !o.names.areOwnTags(it.targetTags):
		case o.names.prefixOf(it.name()) != "", strings.HasPrefix(it.name(), "k8s-"), o.usesOwn(it, networks):
			o.claim(it)
		default:
			o.keep(it, "it targets the cluster's machines, but neither kops nor Kubernetes names a firewall so")
		}
	}
}

// findAPIBalancers finds the load balancers that kops makes. An internal one has its subnet's prefix in its name.
func (o ownership) findAPIBalancers() {
	prefixes := []string{"api", "kops-controller"}
	for _, subnet := range o.items[subnets] {
		if o.isDecided(subnet.link) || o.usedByOwn(subnet, templates) {
			name := cmp.Or(o.names.prefixOf(subnet.name()), subnet.link.Region())
			prefixes = append(prefixes, "api-"+name, "kops-controller-"+name, "cilium-etcd-"+name, "etcd-"+name)
		}
	}
	named := func(it item) bool { return slices.Contains(prefixes, o.names.prefixOf(it.name())) }
	// kops labels a rule only after it has created it.
	o.claimIf(forwardingRules, func(it item) bool {
		return it.link.Region() != "" && (o.hasLabel(it) || named(it) && it.labels[kopsClusterLabel] == "")
	})
	for _, collection := range []string{addresses, targetPools, backendServices, healthChecks} {
		o.claimIf(collection, func(it item) bool { return it.link.Region() != "" && named(it) })
	}
	o.claimIf(httpChecks, named)
	// Each of these names is for one collection only: etcd-main-NAME is also the backend service of a cluster main-NAME.
	for collection, prefix := range map[string]string{backendServices: "etcd", healthChecks: "etcd-main"} {
		o.claimIf(collection, func(it item) bool { return it.link.Region() != "" && o.names.prefixOf(it.name()) == prefix })
	}
}

var (
	// serviceName is "a" and the Service's UID, cut to 32 characters.
	serviceName = regexp.MustCompile(`^a[0-9a-f]{31}$`)
	// serviceFirewall has a Service's name, or the ID that the cloud controller gives the cluster.
	serviceFirewall = regexp.MustCompile(`^k8s-(?:fw-)?(a[0-9a-f]{31})(?:-|$)|^(a[0-9a-f]{31})(?:-hc)?$|^k8s-([0-9a-f]{16})-node-(?:http-)?hc$`)
	// sharedByServices is the name of a health check or an instance group that all of a cluster's Services use.
	sharedByServices = regexp.MustCompile(`^(?:k8s-([0-9a-f]{16})-node|k8s-ig--([0-9a-f]{16})|k8s-([0-9a-f]{16})-internal-.*)$`)
)

// idIn returns the one group that matched in name, or "".
func idIn(pattern *regexp.Regexp, name string) string {
	if m := pattern.FindStringSubmatch(name); m != nil {
		return cmp.Or(m[1:]...)
	}
	return ""
}

// findServiceBalancers finds what the cloud controller made. Those names have only UIDs, so the proof is a firewall
// that targets the cluster's machines, a pool of those machines, or the cluster's own network.
func (o ownership) findServiceBalancers() {
	// ids says of each Service's name and each cluster ID whether it is this cluster's.
	ids := map[string]bool{}
	for _, pool := range o.items[targetPools] {
		if members := pool.used(instances); len(members) > 0 && !slices.ContainsFunc(members, func(l resourceLink) bool { return !o.owns(l) }) {
			ids[pool.name()] = true
		}
	}
	for _, it := range slices.Concat(o.items[forwardingRules], o.items[instanceGroups]) {
		if o.usesOwn(it, networks) {
			ids[cmp.Or(idIn(sharedByServices, it.name()), it.name())] = true
		}
	}
	for _, firewall := range o.items[firewalls] {
		if id := idIn(serviceFirewall, firewall.name()); id != "" {
			ids[id] = o.owns(firewall.link)
		}
	}
	for _, collection := range []string{forwardingRules, addresses, targetPools, backendServices, instanceGroups, httpChecks, healthChecks} {
		for _, it := range o.items[collection] {
			shared := idIn(sharedByServices, it.name())
			used := o.usedByOwn(it, targetPools) || o.usedByOwn(it, backendServices) || o.usedByOwn(it, forwardingRules)
			wasProved := o.proved.has(o.cluster, it) && !o.hasKopsName(it)
			if serviceName.MatchString(it.name()) && ids[it.name()] || shared != "" && (ids[shared] || used) || wasProved {
				o.decisions[it.link] = decision{ofService: true}
			}
		}
	}
}

var etcdDisk = regexp.MustCompile(`-etcd-(main|events|cilium|leases)$`)

func (o ownership) holdsEtcd(it item) bool {
	return it.link.Collection() == disks && etcdDisk.MatchString(o.names.prefixOf(it.name()))
}

func (o ownership) findDisks() {
	// kops labels a disk only after it has created it.
	o.claimIf(disks, func(it item) bool { return o.hasLabel(it) || o.holdsEtcd(it) && len(it.labels) == 0 })
}

func (o ownership) findRoutes() {
	for _, it := range o.items[routes] {
		matches, whole := o.names.isRoute(it.name())
		hopExists := slices.ContainsFunc(o.items[instances], func(instance item) bool { return slices.Contains(it.uses, instance.link) })
		switch {
		case !matches:
		case o.usesOwn(it, instances), !hopExists && (whole || o.usesOwn(it, networks) || o.proved.has(o.cluster, it)):
			o.claim(it)
		case !hopExists && slices.ContainsFunc(o.items[networks], func(n item) bool { return slices.Contains(it.uses, n.link) && o.usedByOwn(n, templates) }):
			o.keep(it, "its name has only the start of the cluster's, and its instance is gone")
		}
	}
}

// keepWhatOthersUse keeps a claimed resource that a foreign one depends on. It leaves networks and subnets claimed,
// so that the sweep fails and names what blocks them.
func (o ownership) keepWhatOthersUse() {
	for _, it := range o.items[disks] {
		// A disk may go on naming an instance for a while after that is deleted.
		i := slices.IndexFunc(it.users, func(l resourceLink) bool { return !o.owns(l) && o.exists(l) })
		if i >= 0 && o.owns(it.link) {
			o.keep(it, "the instance "+it.users[i].Name()+" uses it, and is not the cluster's")
		}
	}
	for _, collection := range []string{forwardingRules, targetPools, backendServices} {
		for _, user := range o.items[collection] {
			if o.owns(user.link) {
				continue
			}
			for _, it := range slices.Concat(o.items[addresses], o.items[targetPools], o.items[backendServices], o.items[instanceGroups], o.items[httpChecks], o.items[healthChecks]) {
				if o.owns(it.link) && user.dependsOn(it) {
					o.keep(it, user.name()+" uses it, and is not the cluster's")
				}
			}
		}
	}
}

// similarCluster returns a cluster whose name differs from this one only in dots and dashes, or "". Its resources have the same names.
func (o ownership) similarCluster() string {
	for _, it := range slices.Concat(o.items[templates], o.items[instances]) {
		if it.cluster != o.cluster && it.cluster != "" && namesOf(it.cluster) == o.names {
			return it.cluster
		}
	}
	return ""
}

func (o ownership) keepIfNameIsAmbiguous() {
	other := o.similarCluster()
	for link := range o.decisions {
		if other != "" && !slices.Contains([]string{templates, managers, instances}, link.Collection()) {
			o.decisions[link] = decision{keepReason: sameNames(other), sharedWith: other}
		}
	}
}

func sameNames(cluster string) string {
	return "the cluster " + cluster + " gives its resources the same names"
}
