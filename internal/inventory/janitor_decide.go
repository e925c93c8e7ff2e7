package inventory

import (
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// isInScope reports whether --regions covers a region. Global services, whose region is "", are always covered.
func (o JanitorOptions) isInScope(region string) bool {
	return len(o.Regions) == 0 || region == "" || slices.Contains(o.Regions, region)
}

// decide narrows the verdict by the janitor's own rules of age and region. It returns a zero Cluster for one that is
// not an e2e cluster, or is entirely in other regions. unsearched says that some region outside --regions could not be read.
func (o JanitorOptions) decide(found find.Cluster, unsearched bool) Visited {
	summary := found.Summary()
	newest := summary.Newest()
	c := Visited{
		Name: found.Target.Cluster, Regions: append([]string{}, found.Target.Regions...), Resources: map[string]int{},
		Job: newest.Job, Created: newest.Created, Expires: newest.Expires, Keep: newest.Protection == owner.KeepTag, Action: spared,
	}
	slices.Sort(c.Regions)
	if summary.Incomplete {
		c.Expires = time.Time{} // The lock may hold a later one.
	}
	for _, r := range found.Evidence() {
		if r.Lock == nil {
			c.Resources[r.Kind]++
		}
		if r.Machines > 0 {
			c.Resources["instance"] += r.Machines
		}
	}
	outside := slices.DeleteFunc(slices.Clone(c.Regions), o.isInScope)
	isYoung := found.Now.Sub(c.Created) < o.OlderThan && !found.Now.IsZero()
	switch {
	case !summary.HasE2ETags(), len(outside) > 0 && len(outside) == len(c.Regions):
		return Visited{}
	case found.Other != nil && !found.Other.E2E() && found.Other.Protection == "":
		c.Reason = "a cluster that no e2e run made has the same name"
	case isYoung && newest.Protection == "":
		c.Reason = "it is younger than " + o.OlderThan.String()
	case found.Other != nil:
		c.Reason = found.Reason
	case len(outside) > 0:
		c.Reason = "it has parts in " + outside[0] + ", outside --regions"
	case len(o.Regions) > 0 && len(c.Regions) == 0:
		c.Reason = "it shows in none of --regions"
	case unsearched && len(found.WithUnknownRegion()) > 0:
		c.Reason = "it may run in a region that could not be searched"
	case c.Created.IsZero() || found.Now.IsZero():
		c.Reason = "its age is unknown"
	case !found.Allows():
		c.Reason = incomplete
	default:
		c.Action = WouldDelete
	}
	return c
}
