package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	firstPause = 500 * time.Millisecond
	// Poll often while instances terminate, since everything else waits for them.
	watchPause, longestPause = 3 * time.Second, 20 * time.Second
	// maxIdleRounds is how often a permanent error or a failed listing may repeat, with no progress, before a sweep ends.
	maxIdleRounds = 4
)

// Options adjust a sweep.
type Options struct {
	// DryRun reports what would be deleted, and deletes nothing.
	DryRun bool
}

// A Report is what a sweep did.
type Report struct {
	DryRun  bool       `json:"dryRun,omitempty"`
	Deleted []Resource `json:"deleted"`
	// Remaining could not be deleted, or was left so that the deletion can be retried.
	Remaining []Resource `json:"remaining,omitempty"`
	Kept      []Resource `json:"kept,omitempty"`
	// Unknown is what could not be read.
	Unknown  Gaps     `json:"unknown,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Sweep deletes the cluster's resources until a fresh listing is empty or ctx ends. It returns an error if
// anything remains or could not be listed. In that case it does not delete the cluster's state.
func Sweep(ctx context.Context, lister Lister, target Target, options Options) (Report, error) {
	s, err := newSession(ctx, lister, target)
	if err != nil {
		return Report{}, err
	}
	w := &sweeper{session: s, deleted: map[string]Resource{}, failures: map[string]error{}}
	var stopped error
	w.refresh(ctx, true)
	if !options.DryRun {
		stopped = w.run(ctx)
	}
	listing := w.listing()
	report := Report{DryRun: options.DryRun, Kept: listing.Kept, Unknown: listing.Unknown, Warnings: listing.Warnings}
	for _, r := range listing.Owned {
		key := r.String()
		if options.DryRun {
			w.deleted[key] = r
			continue
		}
		delete(w.deleted, key)
		if w.failures[key] != nil {
			r.Problem = w.explainFailure(r, listing.Owned)
		} else if r.Role.holdsState() {
			r.Problem = "it stays until the rest is gone"
		}
		report.Remaining = append(report.Remaining, r)
	}
	for _, key := range slices.Sorted(maps.Keys(w.deleted)) {
		report.Deleted = append(report.Deleted, w.deleted[key])
	}
	// When ctx ends every listing fails, so report that and not the gaps.
	listErr := w.listError()
	isCancellation := func(gap Gap) bool { return errors.Is(gap, ctx.Err()) || errors.Is(gap, context.Cause(ctx)) }
	otherGaps := listing.Unknown.Without(isCancellation)
	if ctx.Err() != nil && listErr != nil && len(otherGaps) == 0 {
		listErr = nil
		stopped = fmt.Errorf("listing what is left of %s: %w", target.Cluster, context.Cause(ctx))
	}
	return report, errors.Join(listErr, w.remainingError(listing.Owned, report.Remaining), stopped)
}

// remainingError describes what is left. explained is owned with a Problem added to each resource.
func (w *sweeper) remainingError(owned, explained []Resource) error {
	const shown = 100
	if len(explained) == 0 {
		return nil
	}
	var text strings.Builder
	verb := "remain"
	if len(explained) == 1 {
		verb = "remains"
	}
	fmt.Fprintf(&text, "%s of %s %s:", wording.Count(len(explained), "resource"), w.target.Cluster, verb)
	causes := []failure.Cause{{Rule: failure.DeletionBlocked}}
	for i, r := range explained[:min(shown, len(explained))] {
		text.WriteString("\n  " + r.String())
		switch class, code := w.lastFailure(owned[i]); class {
		case Denied, Protected:
			causes = append(causes, failure.Cause{Rule: failure.DeletionRefused, Subject: r.Kind + " " + r.ID, Detail: code})
		case InUse:
			if _, waits := w.waitsFor(owned[i], owned); !waits {
				causes = append(causes, failure.Cause{Rule: failure.DeletionBlocked, Subject: r.Kind + " " + r.ID})
			}
		default:
		}
	}
	blockers := slices.DeleteFunc(w.listing().Kept, func(r Resource) bool { return !r.Blocks })
	for _, r := range blockers[:min(shown, len(blockers))] {
		text.WriteString("\nkept " + r.String())
	}
	if len(blockers) > 0 {
		causes = append(causes, failure.Cause{Rule: failure.NetworkInUse, Subject: blockers[0].Kind + " " + blockers[0].ID, Detail: blockers[0].Problem})
	}
	return failure.Wrap(errors.New(text.String()), causes...)
}

type sweeper struct {
	*session

	mu       sync.Mutex
	deleted  map[string]Resource
	failures map[string]error
}

func isNotState(r Role) bool { return !r.holdsState() }

// run deletes the state only after a full listing has no gap and shows nothing else:
// controllers may make more while the rest is deleted, and kops needs the state for
// another try. It returns an error only if ctx ended.
func (w *sweeper) run(ctx context.Context) error {
	for len(w.owned(isNotState)) > 0 || w.listError() != nil {
		if done, err := w.drain(ctx, isNotState); !done {
			return err
		}
		w.refresh(ctx, true)
	}
	_, err := w.drain(ctx, Role.holdsState)
	return err
}

// drain deletes in rounds until the listed resources of the phase are gone, or it has to give up.
func (w *sweeper) drain(ctx context.Context, inPhase func(Role) bool) (done bool, err error) {
	pause, idleRounds := firstPause, 0
	for {
		owned := w.owned(inPhase)
		if len(owned) == 0 && w.listError() == nil {
			return true, nil
		}
		before := len(w.deleted)
		going := w.round(ctx, inPhase)
		if len(w.deleted) > before {
			pause, idleRounds = firstPause, 0
			w.refresh(ctx, false)
			continue
		}
		if going {
			pause = min(pause, watchPause)
		} else {
			idleRounds++
			if w.isStuck(owned, idleRounds) {
				return false, nil // Sweep reports the gaps and the refusals.
			}
		}
		if len(owned) > 0 {
			step.Progress(ctx, w.describeWait(owned))
		}
		if err := poll.Sleep(ctx, pause); err != nil {
			return false, err
		}
		pause = min(2*pause, longestPause)
		w.refresh(ctx, false)
	}
}

// isStuck reports whether more rounds would be in vain, after idleRounds in which nothing was deleted or going.
func (w *sweeper) isStuck(owned []Resource, idleRounds int) bool {
	keepsFailing := w.listError() != nil || slices.ContainsFunc(owned, w.isRefused)
	if keepsFailing && idleRounds >= maxIdleRounds {
		return true
	}
	return idleRounds >= maxBlockedRounds && w.areBlockedByKept(owned)
}

// lastFailure classifies the latest failed attempt to delete r.
func (w *sweeper) lastFailure(r Resource) (class ErrorClass, code string) {
	if err := w.failures[r.String()]; err != nil {
		return w.lister.Classify(r.Kind, err)
	}
	return Transient, ""
}

// isRefused reports whether the latest attempt to delete r failed in a way that a retry cannot fix.
func (w *sweeper) isRefused(r Resource) bool {
	class, _ := w.lastFailure(r)
	return class == Denied || class == Protected || class == Expired
}
