package migrate

import (
	"context"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	objectsPerPage = 500
	writesInFlight = 8
	// maxStalled is how many writes of a resource must have failed for good before the rest may be left untried.
	maxStalled = 3
)

// rewrite writes the objects of a resource. After each page it gives progress the migration's number of objects.
func (m *migration) rewrite(ctx context.Context, r resource, progress func(objects int)) {
	writeCtx, abandon := context.WithCancel(ctx)
	defer abandon()
	w := &writer{migration: m, resource: r, abandon: abandon}
	list := request{action: listing, path: r.path("", ""), resource: r, limit: objectsPerPage}
	p := eachPage(ctx, m.client, list, func(page []object) {
		var writes errgroup.Group
		writes.SetLimit(writesInFlight)
		for _, o := range page {
			writes.Go(func() error {
				w.write(writeCtx, o.Metadata)
				return nil
			})
		}
		_ = writes.Wait() // The tally has the failures.
		if len(page) > 0 {
			progress(m.tally.result.Objects)
		}
	})
	m.tally.addUncounted(r.plural(), p)
	if p == nil {
		m.tally.result.Resources++
	}
}

// A writer writes the objects of one resource.
type writer struct {
	*migration
	resource resource
	// abandon ends the context of the writes.
	abandon context.CancelFunc

	// mu guards the following fields, and the tally while writes are in flight.
	mu          sync.Mutex
	stalled     int
	stalledTime time.Duration
	// blocker is the problem for which the writes were abandoned.
	blocker *problem
}

func (w *writer) write(ctx context.Context, listed metadata) {
	var stored object
	p := w.client.do(ctx, request{action: writing, path: w.resource.path(listed.Namespace, listed.Name), resource: w.resource, object: listed}, &stored)

	w.mu.Lock()
	defer w.mu.Unlock()
	name := path.Join(listed.Namespace, listed.Name)
	switch {
	case p == nil || p.kind == superseded:
		w.tally.addDone(p == nil && stored.Metadata.ResourceVersion != listed.ResourceVersion)
	case p.kind == interrupted:
		if w.blocker != nil {
			w.tally.addObject(w.resource, name, w.blocker).untried++
		}
	default:
		w.tally.addObject(w.resource, name, p)
		if p.transient && w.blocker == nil {
			w.stall(p)
		}
	}
}

// stall abandons the resource once its failed writes have wasted ten seconds, or the same share of another retry period.
// A webhook that is down may take 30 seconds to fail each write, even without a retry.
func (w *writer) stall(p *problem) {
	w.stalled++
	w.stalledTime += p.took
	if w.stalled >= maxStalled && w.stalledTime >= w.client.retryFor/6 {
		w.blocker = p
		w.abandon()
	}
}
