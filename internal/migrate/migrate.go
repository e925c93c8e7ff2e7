// Package migrate makes the API server store every object again, in the version and encoding that it now uses.
//
// It lists only metadata, and sends each object a patch that changes nothing. The server then encodes its own copy,
// so no field is lost on the way, and immutable objects accept the write. Unlike an update, a merge patch never
// creates an object that has been deleted.
//
// It leaves a CRD's status.storedVersions as it is. Trimming that list allows a version to be removed, which is
// for the CRD's owner to decide.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// defaultRate is the default of Options.Rate.
	defaultRate     = 100
	defaultRetryFor = time.Minute
	progressEvery   = 5 * time.Second
)

// Options tune a migration. The zero value works.
type Options struct {
	// Rate is the most writes a second, retries included. Zero or less means DefaultRate.
	Rate int
	// Progress, if set, gets a short line after the first page of objects, and then at most every five seconds.
	Progress func(text string)
	// RetryFor is how long a failing request is retried. The default is one minute.
	RetryFor time.Duration
}

// A Result counts what a migration did, whether or not it succeeded.
type Result struct {
	// Resources were listed to their end.
	Resources int
	// Objects includes the rewritten and the failed ones, and those in Warnings. The others needed no change.
	Objects int
	// Rewritten objects got a new resourceVersion.
	Rewritten int
	// Failed does not include the objects of a list that failed, whose number is unknown.
	Failed int
	// Warnings say what was left as it is without failing the migration, in one line for each reason.
	Warnings []string
}

func (r Result) String() string {
	text := fmt.Sprintf("checked %s of %s, and rewrote %d", count(r.Objects, "object", "objects"), count(r.Resources, "resource", "resources"), r.Rewritten)
	if r.Failed > 0 {
		text += fmt.Sprintf("; %d failed", r.Failed)
	}
	return text
}

// A migration is the state of one Run.
type migration struct {
	client *client
	tally  tally
}

// Run migrates all that it can. Call it once every API server has been upgraded.
// Its error has a line and a typed cause for each reason of failure, and wraps the cause of ctx if that ends first.
func Run(ctx context.Context, config *rest.Config, options Options) (Result, error) {
	// client-go logs bodies at a high verbosity, and the annotation that kubectl apply puts on a Secret holds its data.
	ctx, stop := context.WithCancelCause(klog.NewContext(ctx, klog.Logger{}))
	defer stop(nil)
	c, err := newClient(config, cmp.Or(max(options.Rate, 0), defaultRate), cmp.Or(options.RetryFor, defaultRetryFor), stop)
	if err != nil {
		return Result{}, err
	}
	m := &migration{client: c}
	resources := m.discover(ctx)
	var reported time.Time
	for i, r := range resources {
		m.rewrite(ctx, r, func(objects int) {
			if options.Progress != nil && time.Since(reported) >= progressEvery {
				reported = time.Now()
				options.Progress(fmt.Sprintf("%s so far, now at %s (resource %d of %d)", count(objects, "object", "objects"), r.plural(), i+1, len(resources)))
			}
		})
	}
	result, err := m.tally.report()
	return result, errors.Join(context.Cause(ctx), err)
}
