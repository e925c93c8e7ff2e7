package gce

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"
)

// An item is a Compute resource of any type, reduced to what shows whose it is.
type item struct {
	link        resourceLink
	created     time.Time
	labels      map[string]string
	description string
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
	// stopping is set for an instance that is shutting down, and automatic for an auto mode network, a scheduled
	// snapshot, or the route of a subnet or a peering.
	stopping, automatic bool
}

func (it item) name() string { return it.link.Name() }

// used returns the resources of one collection that it refers to.
func (it item) used(collection string) []resourceLink {
	return slices.DeleteFunc(slices.Clone(it.uses), func(l resourceLink) bool { return l.Collection() != collection })
}

// dependsOn reports whether it refers to other, or has other's address.
func (it item) dependsOn(other item) bool {
	sameAddress := len(it.addresses) > 0 && slices.Equal(it.addresses, other.addresses) && slices.Equal(it.used(subnets), other.used(subnets))
	return sameAddress || slices.Contains(it.uses, other.link)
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
	partial := false
	items, err := allPages(ctx, pages, func(page Page) (items []item) {
		partial = partial || warnsUnreachable(page)
		for _, object := range of(page) {
			it := reduce(object)
			it.description = textAt(object, "Description")
			items = append(items, it)
		}
		return items
	})
	return listed{items: items, partial: partial}, err
}

// listed is one collection of the whole project.
type listed struct {
	items []item
	// unreachable are the zones and regions that did not answer.
	unreachable []string
	// partial is set if items may be missing, and Compute does not say from where.
	partial bool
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
			objects = append(objects, of(scoped[key])...)
			if warnsUnreachable(scoped[key]) {
				unreachable = append(unreachable, key)
			}
		}
		return objects
	}, reduce)
	found.unreachable = unreachable
	found.partial = found.partial && len(unreachable) == 0
	return found, err
}

// warnsUnreachable reports whether a page or a scoped list says that it may be incomplete.
func warnsUnreachable(list any) bool {
	code := textAt(list, "Warning", "Code")
	return code == "UNREACHABLE" || code == "PARTIAL_SUCCESS"
}

// textAt returns the string at a path of fields, or "". Compute's types share such fields, but no interface.
func textAt(object any, fields ...string) string {
	value := reflect.ValueOf(object)
	for _, field := range fields {
		value = reflect.Indirect(value)
		if value.Kind() != reflect.Struct {
			return ""
		}
		value = value.FieldByName(field)
	}
	if value.Kind() != reflect.String {
		return ""
	}
	return value.String()
}

// checkReachable fails if a zone or region that may hold the cluster did not answer. With no regions, any may hold it.
func (l listed) checkReachable(regions []string) error {
	if l.partial {
		return errors.New("the answer may be incomplete, according to Compute")
	}
	for _, scope := range l.unreachable {
		name := path.Base(scope)
		inRegions := slices.ContainsFunc(regions, func(region string) bool { return strings.HasPrefix(name+"-", region+"-") })
		if inRegions || len(regions) == 0 || name == "global" {
			return fmt.Errorf("%s is unreachable", name)
		}
	}
	return nil
}
