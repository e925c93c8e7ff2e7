package sweep

import (
	"maps"
	"slices"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Prover is a Provider that keeps Proofs, and reads them from the cluster's lock too.
type Prover interface {
	ProofsOf(cluster, run string) []string
}

// Proofs remember whose the resources are that have no tags of a run. What showed that, such as a spec, may be deleted
// before them. The cloud must never give an ID to another resource. The zero value is ready.
type Proofs struct {
	mu sync.Mutex
	// tags has the tags of each resource's maker, by cluster and ID.
	tags map[string]map[string]map[string]string
}

// Add notes that the maker with these tags has made the resources, unless another is known to have.
func (p *Proofs) Add(cluster string, tags map[string]string, ids ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tags == nil {
		p.tags = map[string]map[string]map[string]string{}
	}
	if p.tags[cluster] == nil {
		p.tags[cluster] = map[string]map[string]string{}
	}
	for _, id := range ids {
		if p.tags[cluster][id] == nil {
			p.tags[cluster][id] = tags
		}
	}
}

// Of returns the tags of a resource's maker, or nil.
func (p *Proofs) Of(cluster, id string) map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tags[cluster][id]
}

// All returns the tags of each resource's maker, by the resource's ID.
func (p *Proofs) All(cluster string) map[string]map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.tags[cluster])
}

// OfRun returns the IDs of a run's resources, for its record.
func (p *Proofs) OfRun(cluster, run string) (ids []string) {
	for id, tags := range p.All(cluster) {
		if owner.Run(tags) == run {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
