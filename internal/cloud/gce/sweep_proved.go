package gce

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Proved remembers the networks, snapshots, routes and parts of load balancers that a listing has shown to be a
// cluster's. Their proof is a spec, a template, a disk, an instance or a firewall, which kops may delete before them.
// The zero value is ready.
type Proved struct {
	keys sync.Map

	mu sync.Mutex
	// starts has the creation time of the oldest template that this process has seen of each cluster.
	starts map[string]time.Time
}

func (p *Proved) noteStart(cluster string, template item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.starts == nil {
		p.starts = map[string]time.Time{}
	}
	start, known := p.starts[cluster]
	if !known || template.created.Before(start) {
		p.starts[cluster] = template.created
	}
}

func (p *Proved) startOf(cluster string) (start time.Time, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	start, known = p.starts[cluster]
	return start, known
}

// provedKey has the creation time, since another resource may take the name later. The keys are stored on disk.
func provedKey(cluster string, it item) string {
	return fmt.Sprintf("%s %s %d", cluster, it.link, it.created.UnixMilli())
}

func (p *Proved) add(cluster string, it item) { p.keys.Store(provedKey(cluster, it), true) }

func (p *Proved) has(cluster string, it item) bool {
	_, found := p.keys.Load(provedKey(cluster, it))
	return found
}

// Of returns what is known of a cluster, for Provider.Stored in a later process.
func (p *Proved) Of(cluster string) (keys []string) {
	for key := range p.keys.Range {
		if text, _ := key.(string); strings.HasPrefix(text, cluster+" ") {
			keys = append(keys, text)
		}
	}
	slices.Sort(keys)
	return keys
}

func (p *Proved) restore(keys []string) {
	for _, key := range keys {
		p.keys.Store(key, true)
	}
}
