package sweep

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// round tries each kind once, as soon as those before it are through. A kind
// waits for one that is still going, but not for one that failed. It reports
// whether any is going.
func (w *sweeper) round(ctx context.Context) bool {
	type outcome struct {
		done  sync.WaitGroup
		going bool
	}
	outcomes := map[string]*outcome{}
	for _, k := range kinds {
		outcomes[k.name] = &outcome{}
	}
	slots := make(chan struct{}, parallelism)
	for _, k := range kinds {
		o := outcomes[k.name]
		o.done.Go(func() {
			for _, name := range k.after {
				outcomes[name].done.Wait()
				o.going = o.going || outcomes[name].going && !w.options.DryRun
			}
			o.going = o.going || w.deleteKind(ctx, k, slots)
		})
	}
	going := false
	for _, o := range outcomes {
		o.done.Wait()
		going = going || o.going
	}
	return going
}

func (w *sweeper) deleteKind(ctx context.Context, k kind, slots chan struct{}) (going bool) {
	var group errgroup.Group
	var once sync.Once
	markGoing := func() { once.Do(func() { going = true }) }
	// What could not be listed might be a newer cluster's, and so might what has no run's tag.
	unsure := w.target.Foreign != nil && slices.ContainsFunc(w.cells, func(c *cell) bool {
		return c.failed() && (c.kind.name == KindGroup || c.kind.name == KindVPC)
	})
	for _, c := range w.cells {
		if c.kind.name != k.name || c.err != nil {
			continue
		}
		owned, _ := w.sort(c)
		for _, r := range owned {
			if r.Going {
				markGoing()
				continue
			}
			if unsure && owner.Run(r.Tags) == "" {
				continue
			}
			slots <- struct{}{}
			group.Go(func() error {
				defer func() { <-slots }()
				if w.delete(ctx, r) && k.slow {
					markGoing()
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return going
}

// delete is the one place where anything is deleted.
func (w *sweeper) delete(ctx context.Context, r Resource) bool {
	var err error
	if !w.options.DryRun {
		err = r.remove(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && !awsx.IsNotFound(err) {
		if ctx.Err() == nil {
			w.failures[r.String()] = err
		}
		return false
	}
	w.deleted[r.String()] = r
	return true
}
