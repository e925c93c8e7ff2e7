package digitalocean

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// kops gives no resource here the cluster's labels, so their owner is worked out. A maker holds the cluster's name in a
// region from its spec's creation on. Once its etcd volumes have been seen, it holds the name for as long as one of
// them exists: they outlast each machine, and kops would give them to any other cluster of that name.

// clockSlack allows for the clocks of the machine that wrote a spec, and of the cloud's several services.
const clockSlack = time.Minute

// launchWindow is how long after its spec kops may create a cluster's etcd volumes.
const launchWindow = time.Hour

// A holder is a maker who holds the name.
type holder struct {
	tags   map[string]string
	region string
	since  time.Time
	// spec is the proof to add once an etcd volume has been seen, or "".
	spec string
	// until is set once the etcd volumes are gone. Only what was made before then, and cannot run, is still the holder's.
	until time.Time
}

// holdersOf returns the holders. proved is what sweep.Proofs has of the cluster.
func holdersOf(specs []kops.Cluster, etcd []godo.Volume, proved map[string]map[string]string) (holders []holder) {
	for _, volume := range etcd {
		if tags := proved[proofOf(kindVolume, volume.ID)]; tags != nil {
			holders = append(holders, holder{tags: tags, region: volume.Region.Slug, since: volume.CreatedAt})
		}
	}
	for _, spec := range specs {
		h := holder{tags: map[string]string{}, region: spec.Region(), since: spec.Metadata.CreationTimestamp}
		h.spec = proofOf("spec", h.since.UTC().Format(time.RFC3339))
		maps.Copy(h.tags, spec.Spec.CloudLabels)
		if run, _ := owner.Read(h.tags); !run.Created.IsZero() {
			h.since = run.Created // It is by the cloud's clock.
		}
		// Volumes that are much younger than a spec are those of a later cluster.
		isOwn := func(v godo.Volume) bool { return v.CreatedAt.Before(spec.Metadata.CreationTimestamp.Add(launchWindow)) }
		near := slices.DeleteFunc(slices.Clone(etcd), func(v godo.Volume) bool { return v.Region.Slug != h.region })
		if proved[h.spec] != nil || len(near) > 0 && !slices.ContainsFunc(near, isOwn) {
			h.until = spec.Metadata.CreationTimestamp.Add(launchWindow)
		}
		holders = append(holders, h)
	}
	return holders
}

// learn takes what the run record shows. That stands in for a spec in another cloud's store.
func (s *sweeper) learn(cluster cloud.Cluster) {
	s.proofs.Add(cluster.Name, cluster.ProvedRun.Tags(), cluster.Proofs...)
	isInOtherStore := len(cluster.Stores) > 0 && !strings.HasPrefix(cluster.Stores[0], scheme)
	if isInOtherStore && cluster.HasBegun {
		spec := kops.ClusterSpec{CloudLabels: cluster.RunInfo.Tags(), Subnets: []kops.Subnet{{Region: cluster.Region}}}
		s.standIns.Store(cluster.Name, kops.Cluster{Metadata: kops.Metadata{CreationTimestamp: cluster.RunInfo.Created}, Spec: spec})
	}
}

// covers reports whether a resource was made while the holder had the name. A key has neither region nor age.
func (h holder) covers(r sweep.Resource) bool {
	canRun := r.Kind == kindDroplet || r.HoldsEtcd
	if !h.until.IsZero() && (canRun || r.Created.After(h.until)) {
		return false
	}
	return r.Kind == kindKey || r.Region == h.region && r.Created.After(h.since.Add(-clockSlack))
}

// proofOf is the ID of a resource in sweep.Proofs. The run record stores it.
func proofOf(kind, id string) string { return kind + " " + id }

// timeOf returns zero for a time that does not parse, which no holder covers.
func timeOf(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text)
	return parsed
}
