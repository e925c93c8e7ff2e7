package gce

import (
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

var runStart = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

func (it item) madeAfter(d time.Duration) item {
	it.created = runStart.Add(d)
	return it
}

func templateOfRun() item {
	template := named("instanceTemplates/t", "networks/c-k8s", "subnetworks/us-east1-c-k8s").of("c.k8s").madeAfter(time.Minute)
	template.labels = owner.RunInfo{Run: "1", Created: runStart}.Tags()
	return template
}

func TestANetworkNeedsProofThatKopsCreatedIt(t *testing.T) {
	spec := origin{hasSpec: true, started: runStart}
	supplying := spec
	supplying.suppliedNetworks, supplying.suppliedSubnets = []string{"c-k8s"}, []string{"us-east1-c-k8s"}
	for name, c := range map[string]struct {
		known                origin
		made                 time.Duration
		hasTemplate, deleted bool
	}{
		"only its name":                    {made: time.Minute},
		"newer than the template's run":    {made: time.Minute, hasTemplate: true, deleted: true},
		"older than the template's run":    {made: -time.Minute, hasTemplate: true},
		"made in the second the run began": {made: time.Second / 2, hasTemplate: true},
		"newer than the run's bucket":      {known: origin{storeMade: runStart.Add(time.Second / 4)}, made: time.Second / 2, hasTemplate: true, deleted: true},
		"older than the run's bucket":      {known: origin{storeMade: runStart.Add(time.Second)}, made: time.Second / 2, hasTemplate: true},
		"newer than an earlier bucket":     {known: origin{storeMade: runStart.Add(-time.Hour)}, made: time.Second / 2, hasTemplate: true},
		"a spec that supplies nothing":     {known: spec, made: time.Second / 2, deleted: true},
		"a spec of no e2e run":             {known: origin{hasSpec: true}, deleted: true},
		"older than the spec's run":        {known: spec, made: -time.Minute},
		"a spec that supplies it":          {known: supplying, made: time.Minute, hasTemplate: true},
	} {
		both := []item{named("networks/c-k8s").madeAfter(c.made), named("subnetworks/us-east1-c-k8s", "networks/c-k8s").madeAfter(c.made)}
		all := both
		if c.hasTemplate {
			all = append(all, templateOfRun())
		}
		var proved Proved
		first := decideWith(c.known, &proved, all...)
		later := decideWith(origin{}, &proved, both...)
		for _, it := range both {
			if !first.isDecided(it.link) || first.owns(it.link) != c.deleted || later.owns(it.link) != c.deleted {
				t.Errorf("%s: %s has %+v, and without the evidence %+v", name, it.link, first.decisions[it.link], later.decisions[it.link])
			}
		}
		if c.hasTemplate && !c.deleted && len(first.collisions(nil)) != len(both) {
			t.Errorf("%s: kops is not stopped, but for %q", name, first.collisions(nil))
		}
	}
}

func TestStraysAreListedAfterTheTemplatesAreGone(t *testing.T) {
	const otherService = "af123456789abcdef0123456789abcde"
	listed := []item{named("addresses/" + service).madeAfter(time.Hour), named("snapshots/snapshot-"+someID, "disks/gone").madeAfter(time.Hour)}
	ignored := []item{
		named("snapshots/snapshot-1"+someID[1:], "disks/gone").madeAfter(-time.Hour),
		named("snapshots/snapshot-2"+someID[1:], "disks/theirs").madeAfter(time.Hour), named("disks/theirs"),
		named("addresses/" + otherService).madeAfter(time.Hour), named("firewalls/k8s-fw-" + otherService).targeting("theirs"),
		named("addresses/web").madeAfter(time.Hour),
	}
	var proved Proved
	decideWith(origin{}, &proved, templateOfRun())
	o := decideWith(origin{}, &proved, append(ignored, listed...)...)
	for _, it := range listed {
		if o.decisions[it.link].keepReason == "" {
			t.Errorf("%s is not listed", it.link)
		}
	}
	if len(o.decisions) != len(listed) {
		t.Errorf("the decisions are %v", o.decisions)
	}
}
