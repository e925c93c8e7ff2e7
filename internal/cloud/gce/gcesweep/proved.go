package gcesweep

import (
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gcex"
)

// Proved remembers the snapshots, routes and parts of load balancers that a listing has shown to be a cluster's. Their
// proof is a disk, an instance or a firewall, which kops may delete before them. The zero value is ready.
type Proved struct {
	keys sync.Map
}

// A provedKey has the creation time, since another resource may take the name later.
type provedKey struct {
	cluster string
	link    gcex.Link
	created int64
}

func (p *Proved) add(cluster string, it item) {
	p.keys.Store(provedKey{cluster, it.link, it.created.UnixMilli()}, true)
}

func (p *Proved) has(cluster string, it item) bool {
	_, found := p.keys.Load(provedKey{cluster, it.link, it.created.UnixMilli()})
	return found
}
