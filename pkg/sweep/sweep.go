package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	firstPause = 500 * time.Millisecond
	// Instances are watched closely, since everything else waits for them.
	watchPause, longestPause = 3 * time.Second, 20 * time.Second
	// hopelessRounds is how often a refusal or a failed listing may repeat, with no progress, before a sweep ends.
	hopelessRounds = 4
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
	// Remaining could not be deleted in time.
	Remaining []Resource `json:"remaining,omitempty"`
	Kept      []Resource `json:"kept,omitempty"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Sweep deletes the cluster's resources until a fresh listing is empty or ctx
// ends. It returns an error if anything remains, or if it cannot tell.
func Sweep(ctx context.Context, cfg aws.Config, target Target, options Options) (Report, error) {
	w := &sweeper{session: newSession(cfg, target), options: options, deleted: map[string]Resource{}, failures: map[string]error{}}
	err := w.run(ctx)
	listing := w.listing()
	report := Report{DryRun: options.DryRun, Kept: listing.Kept, Warnings: listing.Warnings}
	for _, r := range listing.Owned {
		if options.DryRun {
			break
		}
		key := r.String()
		if delete(w.deleted, key); w.failures[key] != nil {
			r.Problem = w.failures[key].Error()
		}
		report.Remaining = append(report.Remaining, r)
	}
	report.Deleted = []Resource{}
	for _, r := range w.deleted {
		report.Deleted = append(report.Deleted, r)
	}
	slices.SortFunc(report.Deleted, func(a, b Resource) int { return strings.Compare(a.String(), b.String()) })
	if len(report.Remaining) > 0 {
		err = errors.Join(remainingError(target.Cluster, report.Remaining), err)
	}
	return report, err
}

func remainingError(cluster string, remaining []Resource) error {
	const shown = 100
	text := fmt.Sprintf("%d resources of %s remain:", len(remaining), cluster)
	for _, r := range remaining[:min(shown, len(remaining))] {
		text += "\n  " + r.String()
	}
	return errors.New(text)
}

type sweeper struct {
	*session
	options Options

	mu       sync.Mutex
	deleted  map[string]Resource
	failures map[string]error
}

func (w *sweeper) run(ctx context.Context) error {
	for {
		w.refresh(ctx, true)
		if w.options.DryRun {
			w.round(ctx)
			return w.listError()
		}
		if again, err := w.drain(ctx); !again {
			return err
		}
	}
}

// drain deletes in rounds until what was listed is gone, or it has to give up. It asks
// for another full listing if it met more than stores: controllers may have made more meanwhile.
func (w *sweeper) drain(ctx context.Context) (again bool, err error) {
	for pause, idleRounds := firstPause, 0; ; w.refresh(ctx, false) {
		owned := w.listing().Owned
		if len(owned) == 0 && w.listError() == nil {
			return again, nil
		}
		again = again || slices.ContainsFunc(owned, func(r Resource) bool { return r.Kind != KindBucket && r.Kind != KindState })
		before := len(w.deleted)
		waiting := w.round(ctx)
		if len(w.deleted) > before {
			pause, idleRounds = firstPause, 0
			continue
		}
		if waiting {
			pause = min(pause, watchPause)
		} else if idleRounds++; idleRounds >= hopelessRounds && (w.listError() != nil || w.denied(owned)) {
			return false, w.listError()
		}
		if err := poll.Sleep(ctx, pause); err != nil {
			return false, errors.Join(err, w.listError())
		}
		pause = min(2*pause, longestPause)
	}
}

func (w *sweeper) denied(resources []Resource) bool {
	return slices.ContainsFunc(resources, func(r Resource) bool { return awsx.IsDenied(w.failures[r.String()]) })
}
