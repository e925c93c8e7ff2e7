package gce

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

const (
	service = "a0123456789abcdef0123456789abcde"
	someID  = "01234567-89ab-cdef-0123-456789abcdef"
)

// at returns the link of a short form: COLLECTION/NAME.
func at(short string) resourceLink {
	location := "global"
	switch collection, _, _ := strings.Cut(short, "/"); collection {
	case instances, managers, disks, instanceGroups:
		location = "zones/us-east1-b"
	case subnets, routers, addresses, forwardingRules, targetPools, backendServices, healthChecks:
		location = "regions/us-east1"
	}
	return resourceLink("projects/p/" + location + "/" + short)
}

func named(short string, uses ...string) item {
	it := item{link: at(short)}
	for _, used := range uses {
		it.uses = append(it.uses, at(used))
	}
	return it
}

func (it item) of(cluster string) item { it.cluster = cluster; return it }

func (it item) labelled(dashed string) item {
	it.labels = map[string]string{kopsClusterLabel: dashed}
	return it
}

func (it item) targeting(tags ...string) item { it.targetTags = tags; return it }

func (it item) attachedTo(instance string) item { it.users = []resourceLink{at(instance)}; return it }

func (it item) madeAutomatically() item { it.automatic = true; return it }

func (it item) disposable() item { return it.with(owner.KeepTag, "false") }

func (it item) with(key, value string) item {
	labels := map[string]string{key: value}
	maps.Copy(labels, it.labels)
	it.labels = labels
	return it
}

// decideAbout is for a cluster whose spec has been read.
func decideAbout(given Given, proved *Proved, all []item) ownership {
	known := originOf(given)
	known.hasSpec = true
	return decideWith(known, proved, all...)
}

func decideWith(known origin, proved *Proved, all ...item) ownership {
	items := map[string][]item{}
	for _, it := range all {
		items[it.link.Collection()] = append(items[it.link.Collection()], it)
	}
	return decide("c.k8s", known, proved, items)
}

func TestOwnership(t *testing.T) {
	const ownTag = "c-k8s-k8s-io-role-node"
	for name, c := range map[string]struct {
		// deleted and kept are reported as the cluster's, and ignored is not.
		deleted, kept, ignored []item
		given                  Given
	}{
		"machines need kops' metadata": {
			deleted: []item{named("instanceTemplates/t").of("c.k8s"), named("instanceGroupManagers/g", "instanceTemplates/t"), named("instances/i").of("c.k8s")},
			kept:    []item{named("instances/by-hand").labelled("c-k8s")},
			ignored: []item{named("instanceTemplates/nodes-c-k8s").of("c.k8s2"), named("instanceGroupManagers/b-nodes-c-k8s", "instanceTemplates/nodes-c-k8s")},
		},
		"an interrupted update": {
			deleted: []item{
				named("networks/c-k8s"), named("subnetworks/us-east1-c-k8s", "networks/c-k8s"), named("httpHealthChecks/api-c-k8s"),
				named("healthChecks/api-us-east1-c-k8s"), named("forwardingRules/api-c-k8s"), named("disks/b-etcd-main-c-k8s"), named("routers/nat-c-k8s"),
			},
		},
		"a cluster whose name ends like ours": {
			deleted: []item{named("networks/c-k8s")},
			kept:    []item{named("subnetworks/us-east1-x-c-k8s", "networks/c-k8s")},
			ignored: []item{
				named("networks/x-c-k8s"), named("addresses/api-x-c-k8s"), named("routers/nat-x-c-k8s"),
				named("disks/b-etcd-main-x-c-k8s"), named("firewalls/ssh-x-c-k8s").targeting("x-" + ownTag), named("forwardingRules/api-c-k8s").labelled("other"),
			},
		},
		"a cluster whose name starts like ours": {
			ignored: []item{
				named("networks/c-k8s-x"), named("disks/pvc-1").labelled("c-k8s-x"), named("firewalls/k8s-fw-" + service).targeting("c-k8s-x-k8s-io-role-node"),
				named("targetPools/" + service), named("routes/c-k8s-x-" + someID),
			},
		},
		"a cluster whose name differs in a dot": {
			deleted: []item{named("instances/ours").of("c.k8s")},
			kept:    []item{named("networks/c-k8s"), named("disks/pvc-1").labelled("c-k8s")},
			ignored: []item{named("instanceTemplates/theirs").of("c-k8s")},
		},
		"a given network": {given: Given{Network: "c-k8s"}, kept: []item{named("networks/c-k8s")}, ignored: []item{named("subnetworks/mine", "networks/c-k8s")}},
		"a given subnet": {
			given:   Given{Subnets: []string{"shared-c-k8s"}},
			deleted: []item{named("instanceTemplates/t", "subnetworks/shared-c-k8s").of("c.k8s")}, kept: []item{named("subnetworks/shared-c-k8s")},
		},
		"snapshots without a label": {
			deleted: []item{named("disks/pvc-1").labelled("c-k8s"), named("snapshots/snapshot-"+someID, "disks/pvc-1").disposable()},
			kept:    []item{named("snapshots/nightly", "disks/pvc-1")},
			ignored: []item{named("snapshots/snapshot-f"+someID[1:], "disks/pvc-2")},
		},
		"snapshots that may be someone else's": {
			deleted: []item{named("disks/pvc-1").labelled("c-k8s")},
			kept: []item{
				named("snapshots/snapshot-1"+someID[1:], "disks/pvc-1"),
				named("snapshots/snapshot-2"+someID[1:], "disks/pvc-1").with(owner.KeepTag, "true"),
				named("snapshots/snapshot-3"+someID[1:], "disks/pvc-1").disposable().with("audit", ""),
				named("snapshots/snapshot-4"+someID[1:], "disks/pvc-1").labelled("prod").disposable(),
				named("snapshots/snapshot-5"+someID[1:], "disks/theirs").labelled("c-k8s").disposable(),
				named("snapshots/snapshot-6"+someID[1:], "disks/borrowed").disposable(),
				named("disks/borrowed").labelled("c-k8s").attachedTo("instances/other"),
			},
			ignored: []item{named("disks/theirs"), named("instances/other")},
		},
		"an auto mode network": {kept: []item{named("networks/c-k8s").madeAutomatically()}},
		"firewalls": {
			deleted: []item{named("firewalls/node-to-node-c-k8s").targeting(ownTag)},
			kept:    []item{named("firewalls/my-vpn", "networks/default").targeting(ownTag)},
			ignored: []item{named("firewalls/all-c-k8s"), named("firewalls/k8s-both").targeting(ownTag, "other")},
		},
		"a Service with only its firewall as proof": {
			deleted: []item{
				named("firewalls/k8s-fw-" + service).targeting(ownTag), named("forwardingRules/"+service, "targetPools/"+service), named("addresses/" + service),
				named("targetPools/"+service, "httpHealthChecks/k8s-0123456789abcdef-node"), named("httpHealthChecks/k8s-0123456789abcdef-node"),
			},
			ignored: []item{named("backendServices/no-backends-yet")},
		},
		"a Service with only its pool as proof": {deleted: []item{named("instances/i").of("c.k8s"), named("targetPools/"+service, "instances/i")}},
		"a pool with another's machine":         {deleted: []item{named("instances/i").of("c.k8s")}, ignored: []item{named("targetPools/"+service, "instances/i", "instances/other")}},
		"a check that another's pool uses": {
			kept: []item{named("httpHealthChecks/api-c-k8s")}, ignored: []item{named("targetPools/mine", "httpHealthChecks/api-c-k8s")},
		},
		"storage": {
			deleted: []item{named("disks/pvc-1").labelled("c-k8s"), named("snapshots/snapshot-" + someID).labelled("c-k8s").disposable()},
			kept:    []item{named("disks/pvc-2").labelled("c-k8s").attachedTo("instances/other"), named("snapshots/nightly").labelled("c-k8s")},
			ignored: []item{named("disks/data-c-k8s"), named("instances/other")},
		},
		"routes": {
			deleted: []item{named("routes/c-k8s-"+someID, "instances/gone")},
			ignored: []item{named("routes/c-k8s-f"+someID[1:], "instances/other"), named("instances/other"), named("routes/c-k8s-vpn")},
		},
	} {
		o := decideAbout(c.given, &Proved{}, slices.Concat(c.deleted, c.kept, c.ignored))
		for want, items := range map[string][]item{"deleted": c.deleted, "kept": c.kept, "ignored": c.ignored} {
			for _, it := range items {
				got := "ignored"
				if o.owns(it.link) {
					got = "deleted"
				} else if o.decisions[it.link].keepReason != "" {
					got = "kept"
				}
				if got != want {
					t.Errorf("%s: %s is %s, want %s", name, it.link, got, want)
				}
			}
		}
	}
}

func TestWhatKopsWouldDeleteOfOthers(t *testing.T) {
	taken := []item{
		named("backendServices/no-backends-yet"), named("addresses/api-x-c-k8s"), named("disks/pvc-1").labelled("c-k8s").attachedTo("instances/other"),
		named("firewalls/k8s-fw-" + service).targeting("c-k8s-x-k8s-io-role-node"), {link: at("instanceTemplates/gke"), anyCluster: "c.k8s"},
	}
	spared := []item{named("instances/other"), named("backendServices/web", "instanceGroups/web"), named("addresses/api-c-k8s"), named("addresses/api-c-k8s2"), named("networks/x-c-k8s")}
	o := decideAbout(Given{}, &Proved{}, slices.Concat(taken, spared))
	want := map[string]bool{}
	for _, it := range taken {
		want[string(it.link)] = true
	}
	if got := slices.Sorted(slices.Values(o.collisions([]string{"us-east1"}))); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		t.Errorf("got %q", got)
	}
	if got := o.collisions([]string{"us-west1"}); len(got) != 3 {
		t.Errorf("from another region, kops reaches only the disk, the firewall and the template, got %q", got)
	}
}

func TestCollectionsComeAfterWhatTheyWaitFor(t *testing.T) {
	var seen []string
	for _, c := range collections {
		for _, before := range c.after {
			if !slices.Contains(seen, before) {
				t.Errorf("%s waits for %s, which comes later", c.name, before)
			}
		}
		seen = append(seen, c.name)
	}
}

func TestAnUnreachableRegionMattersOnlyIfItMayHoldTheCluster(t *testing.T) {
	found := listed{unreachable: []string{"zones/us-west1-a"}}
	for region, matters := range map[string]bool{"": true, "us-west1": true, "us-west10": false, "us-east1": false} {
		if err := found.checkReachable(strings.Fields(region)); (err != nil) != matters {
			t.Errorf("for %q: %v", region, err)
		}
	}
}

func TestAWarningCanSayThatAZoneIsUnreachable(t *testing.T) {
	for code, want := range map[string]bool{"UNREACHABLE": true, "NO_RESULTS_ON_PAGE": false} {
		if got := warnsUnreachable(compute.DisksScopedList{Warning: &compute.DisksScopedListWarning{Code: code}}); got != want {
			t.Errorf("%s: got %v", code, got)
		}
	}
}

func TestOwnershipOutlastsItsProof(t *testing.T) {
	const long = "a-name-that-is-longer-than-a-routes-prefix"
	route, snapshot := named("routes/"+long[:routePrefix]+"-"+someID, "instances/i"), named("snapshots/snapshot-"+someID, "disks/pvc-1").disposable()
	address := named("addresses/" + service)
	later := map[string][]item{routes: {route}, snapshots: {snapshot}, addresses: {address}}
	first := map[string][]item{
		instances: {named("instances/i").of(long)}, disks: {named("disks/pvc-1").labelled(long)},
		targetPools: {named("targetPools/"+service, "instances/i")},
	}
	maps.Copy(first, later)
	var proved Proved
	if o := decide(long, origin{}, &proved, later); len(o.decisions) > 0 {
		t.Errorf("without proof, the decisions are %v", o.decisions)
	}
	decide(long, origin{}, &proved, first)
	if o := decide(long, origin{}, &proved, later); !o.owns(route.link) || !o.owns(snapshot.link) || !o.owns(address.link) {
		t.Errorf("after the proof is gone, the decisions are %v", o.decisions)
	}
}
