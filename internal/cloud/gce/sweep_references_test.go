package gce

import (
	"slices"
	"strings"
	"testing"
)

// ownParts are a network, a subnet and a managed group of the cluster c.k8s.
func ownParts() []item {
	return []item{
		named("networks/c-k8s"), named("subnetworks/us-east1-c-k8s", "networks/c-k8s"),
		named("instanceTemplates/t").of("c.k8s"), named("instanceGroupManagers/g", "instanceTemplates/t"), named("instanceGroups/g", "networks/c-k8s"),
	}
}

func TestWhatANewerKopsAddsIsTheClusters(t *testing.T) {
	const subnet = "subnetworks/us-east1-c-k8s"
	reserved, rule := named("addresses/public-c-k8s"), named("forwardingRules/public-c-k8s", "targetPools/public-c-k8s").labelled("c-k8s")
	reserved.addresses, rule.addresses = []string{"198.51.100.1"}, []string{"198.51.100.1"}
	for name, added := range map[string][]item{
		"etcd's balancer, half made": {named("backendServices/etcd-c-k8s"), named("healthChecks/etcd-main-c-k8s"), named("addresses/etcd-us-east1-c-k8s")},
		"an unknown internal balancer": {
			named("forwardingRules/new-c-k8s", "backendServices/new-c-k8s"), named("backendServices/new-c-k8s", "instanceGroups/g", "healthChecks/new-c-k8s"),
			named("healthChecks/new-c-k8s"), named("addresses/new-c-k8s", subnet),
		},
		"an unknown external balancer": {rule, reserved, named("targetPools/public-c-k8s", "httpHealthChecks/public-c-k8s"), named("httpHealthChecks/public-c-k8s")},
		"roles": {
			named("firewalls/a-c-k8s").targeting("c-k8s-k8s-io-role-etcd", "c-k8s-k8s-io-role-scheduler", "c-k8s-k8s-io-role-kubecontrollermanager"),
			named("firewalls/b-c-k8s").targeting("c-k8s-k8s-io-role-unheard-of"),
		},
	} {
		var proved Proved
		first := decideAbout(Given{}, &proved, slices.Concat(ownParts(), added))
		for _, it := range added {
			alone := decideAbout(Given{}, &proved, []item{it, named(subnet)}) // The subnet goes last.
			if !first.owns(it.link) || !alone.owns(it.link) {
				t.Errorf("%s: %s is owned: %v, and once the rest is gone: %v", name, it.link, first.owns(it.link), alone.owns(it.link))
			}
		}
		collisions := first.collisions(nil)
		if len(collisions) > 0 {
			t.Errorf("%s: kops would not run because of %q", name, collisions)
		}
	}
}

func TestAReferenceAloneDoesNotClaim(t *testing.T) {
	const subnet = "subnetworks/us-east1-c-k8s"
	others := []item{
		named("addresses/mine", subnet), named("forwardingRules/api-x-c-k8s", subnet).labelled("x-c-k8s"),
		named("backendServices/etcd-main-c-k8s", "instanceGroups/theirs"), named("backendServices/both", "instanceGroups/g", "instanceGroups/theirs"),
		named("firewalls/long-c-k8s").targeting("c-k8s-io-role-" + strings.Repeat("x", 49)),
	}
	o := decideAbout(Given{}, &Proved{}, slices.Concat(ownParts(), others))
	for _, it := range others {
		if o.owns(it.link) {
			t.Errorf("%s is claimed", it.link)
		}
	}
}

func TestWhatLiesInTheClustersNetworkIsNamed(t *testing.T) {
	const network = "networks/c-k8s"
	blockers := []item{
		named("addresses/mine", "subnetworks/us-east1-c-k8s"), named("instances/debug", network), named("firewalls/open", network),
		named("routes/vpn", network), named("routers/mine", network), named("backendServices/both", "instanceGroups/g", "instanceGroups/theirs"),
	}
	harmless := []item{named("routes/default-route-0123456789abcdef", network), named("instanceTemplates/mine", network), named("firewalls/other", "networks/default")}
	all := slices.Concat(ownParts(), blockers, harmless)
	o := decideAbout(Given{}, &Proved{}, all)
	for _, it := range all {
		want := slices.ContainsFunc(blockers, func(blocker item) bool { return blocker.link == it.link })
		reason := o.decisions[it.link].keepReason
		if (reason != "") != want {
			t.Errorf("%s is kept because %q", it.link, reason)
		}
	}
	supplied := decideAbout(Given{Network: "c-k8s"}, &Proved{}, all)
	if supplied.isDecided(at("firewalls/open")) {
		t.Error("a firewall in a supplied network is named")
	}
}

func TestADiskWhoseUserIsGoneIsDeleted(t *testing.T) {
	disk := named("disks/pvc-1").labelled("c-k8s").attachedTo("instances/gone")
	if !decideAbout(Given{}, &Proved{}, []item{disk}).owns(disk.link) {
		t.Error("the disk is kept")
	}
}
