package sweep

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// An outcome is the state of a kind after a round. If either field is set, the kinds after it wait.
type outcome struct {
	// going is set while the cloud is deleting something.
	going bool
	// blocked is set if machines may still be running, and nothing is stopping them.
	blocked bool
}

// round tries each kind of the phase once, as soon as those before it are done. A kind
// does not wait for one that failed, since the cloud refuses a deletion that comes too early,
// unless machines may still be running. It reports whether the cloud is still deleting anything.
func (w *sweeper) round(ctx context.Context, inPhase func(Role) bool) (going bool) {
	type task struct {
		outcome
		done sync.WaitGroup
	}
	tasks := map[string]*task{}
	for _, k := range w.kinds {
		tasks[k.Name] = &task{}
	}
	slots := semaphore.NewWeighted(parallelism)
	for _, k := range w.kinds {
		t := tasks[k.Name]
		t.done.Go(func() {
			for _, name := range k.After {
				before := tasks[name]
				before.done.Wait()
				t.going, t.blocked = t.going || before.going, t.blocked || before.blocked
			}
			if inPhase(k.Role) && !t.going && !t.blocked {
				t.outcome = w.deleteKind(ctx, k, slots)
			}
		})
	}
	for _, t := range tasks {
		t.done.Wait()
		going = going || t.going
	}
	return going
}

func (w *sweeper) deleteKind(ctx context.Context, k Kind, slots *semaphore.Weighted) outcome {
	needsRunTag := w.mayHideNewerCluster()
	var going, remains atomic.Bool
	var wg sync.WaitGroup
	start := func(r Resource) {
		if err := slots.Acquire(ctx, 1); err != nil {
			remains.Store(true)
			return
		}
		wg.Go(func() {
			defer slots.Release(1)
			if !w.delete(ctx, r) {
				remains.Store(true)
			} else if k.Slow {
				going.Store(true)
			}
		})
	}
	for _, l := range w.lists {
		if l.kind.Name != k.Name {
			continue
		}
		if len(l.gaps) > 0 {
			remains.Store(true)
		}
		if l.stale {
			continue // Its resources are those of an earlier listing.
		}
		owned, _ := w.partition(l)
		for _, r := range owned {
			switch {
			case r.Going:
				going.Store(true)
			case needsRunTag && owner.Run(r.Tags) == "":
				remains.Store(true)
			default:
				start(r)
			}
		}
	}
	wg.Wait()
	return outcome{going: going.Load(), blocked: k.Role.isCompute() && remains.Load()}
}

// mayHideNewerCluster reports whether a gap is in a kind that shows a cluster's owner. A newer cluster could own
// anything without a run's tag.
func (w *sweeper) mayHideNewerCluster() bool {
	return w.target.Foreign != nil && slices.ContainsFunc(w.lists, func(l *kindList) bool {
		if l.kind.Role == RoleState && w.sawMachines {
			return false // A newer run deletes these machines before it writes its spec.
		}
		return len(l.gaps) > 0 && slices.Contains(OwnerRoles(), l.kind.Role)
	})
}

// delete is the one place where anything is deleted.
func (w *sweeper) delete(ctx context.Context, r Resource) bool {
	err := r.Delete(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	class, _ := w.lister.Classify(r.Kind, err)
	if err != nil && class != NotFound {
		if ctx.Err() == nil {
			w.failures[r.String()] = err
		}
		return false
	}
	delete(w.failures, r.String())
	r.Delete = nil
	w.deleted[r.String()] = r
	return true
}
