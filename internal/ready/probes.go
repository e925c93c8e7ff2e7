package ready

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// The load that probes put on the API server is bounded whatever the cluster's size.
const (
	probesAtOnce = 32
	probesARound = 512
	// A failed probe is retried after retryAfter. A few of the passing probes are repeated every recheckAfter.
	retryAfter, recheckAfter = time.Second, 3 * time.Second
	rechecksARound           = 16
)

// probes remembers the latest answer of each probe.
type probes struct {
	results     map[string]probeResult
	lastRecheck time.Time
}

type probeResult struct {
	at  time.Time
	err error
}

// run runs the probes among keys that are due, the least recently run first.
func (p *probes) run(keys []string, probe func(key string) error) {
	if p.results == nil {
		p.results, p.lastRecheck = map[string]probeResult{}, time.Now()
	}
	var due, passed []string
	for _, key := range keys {
		if r, asked := p.results[key]; asked && r.err == nil {
			passed = append(passed, key)
		} else if time.Since(r.at) >= retryAfter {
			due = append(due, key)
		}
	}
	oldest := func(keys []string, n int) []string {
		slices.SortFunc(keys, func(a, b string) int { return p.results[a].at.Compare(p.results[b].at) })
		return keys[:min(n, len(keys))]
	}
	due = oldest(due, probesARound)
	if time.Since(p.lastRecheck) >= recheckAfter {
		due = append(due, oldest(passed, rechecksARound)...)
		p.lastRecheck = time.Now()
	}
	errs := make([]error, len(due))
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for i, key := range due {
		group.Go(func() error { errs[i] = probe(key); return nil })
	}
	_ = group.Wait()
	for i, key := range due {
		p.results[key] = probeResult{time.Now(), errs[i]}
	}
}

// unasked counts the keys that have had no probe yet.
func (p *probes) unasked(keys []string) (count int) {
	for _, key := range keys {
		if _, asked := p.results[key]; !asked {
			count++
		}
	}
	return count
}
