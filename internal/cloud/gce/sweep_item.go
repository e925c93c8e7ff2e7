package gce

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
)

// An item is a Compute resource of any type, reduced to what shows whose it is.
type item struct {
	link    resourceLink
	created time.Time
	labels  map[string]string
	// uses are the resources that this one refers to.
	uses []resourceLink
	// cluster is the kops cluster in the metadata of an instance or a template. anyCluster may also be GKE's or kube-up's.
	cluster, anyCluster string
	// targetTags are those of a firewall.
	targetTags []string
	// addresses are those of an instance, an address or a forwarding rule.
	addresses []string
	// users are the instances that a disk is attached to.
	users []resourceLink
	// stopping is set for an instance that is shutting down, and automatic for an auto mode network or a scheduled snapshot.
	stopping, automatic bool
}

func (it item) name() string { return it.link.Name() }

// used returns the resources of one collection that it refers to.
func (it item) used(collection string) []resourceLink {
	return slices.DeleteFunc(slices.Clone(it.uses), func(l resourceLink) bool { return l.Collection() != collection })
}

func newItem(selfLink, created string, labels map[string]string, uses ...string) item {
	it := item{link: parseLink(selfLink), labels: labels, uses: links(uses)}
	it.created, _ = time.Parse(time.RFC3339, created) // Zero means unknown.
	return it
}

func links(urls []string) (all []resourceLink) {
	for _, url := range urls {
		if url != "" {
			all = append(all, parseLink(url))
		}
	}
	return all
}

func (it item) withMachine(metadata *compute.Metadata, interfaces []*compute.NetworkInterface) item {
	it.cluster = clusterOf(metadata)
	it.anyCluster = metadataValue(metadata, clusterKey)
	for _, nic := range interfaces {
		it.uses = append(it.uses, links([]string{nic.Network, nic.Subnetwork})...)
		it.addresses = append(it.addresses, nic.NetworkIP)
		for _, access := range nic.AccessConfigs {
			it.addresses = append(it.addresses, access.NatIP)
		}
	}
	return it
}

// global lists a collection that is not regional or zonal.
func global[Page, T any](ctx context.Context, pages func(context.Context, func(Page) error) error, of func(Page) []T, reduce func(T) item) (listed, error) {
	items, err := allPages(ctx, pages, func(page Page) (items []item) {
		for _, object := range of(page) {
			items = append(items, reduce(object))
		}
		return items
	})
	return listed{items: items}, err
}

// listed is one collection of the whole project.
type listed struct {
	items []item
	// unreachable are the zones and regions that did not answer.
	unreachable []string
}

// aggregated lists a collection in all zones and regions with one call for each page.
func aggregated[Page, Scoped, T any](ctx context.Context, pages func(context.Context, func(Page) error) error,
	scopes func(Page) (map[string]Scoped, []string), of func(Scoped) []T, reduce func(T) item,
) (listed, error) {
	var unreachable []string
	found, err := global(ctx, pages, func(page Page) (objects []T) {
		scoped, missing := scopes(page)
		unreachable = append(unreachable, missing...)
		for _, key := range slices.Sorted(maps.Keys(scoped)) {
			inScope := of(scoped[key])
			objects = append(objects, inScope...)
			if len(inScope) == 0 && warnsUnreachable(scoped[key]) {
				unreachable = append(unreachable, key)
			}
		}
		return objects
	}, reduce)
	found.unreachable = unreachable
	return found, err
}

// warnsUnreachable reads the warning of a scoped list. Each collection has its own type for it.
func warnsUnreachable(scoped any) bool {
	var list struct{ Warning struct{ Code string } }
	data, err := json.Marshal(scoped)
	return err == nil && json.Unmarshal(data, &list) == nil && list.Warning.Code == "UNREACHABLE"
}

// checkReachable fails if a zone or region that may hold the cluster did not answer. With no regions, any may hold it.
func (l listed) checkReachable(regions []string) error {
	for _, scope := range l.unreachable {
		if name := resourceLink(scope).Name(); len(regions) == 0 || slices.ContainsFunc(regions, func(region string) bool { return strings.HasPrefix(name+"-", region+"-") }) {
			return fmt.Errorf("%s is unreachable", name)
		}
	}
	return nil
}
