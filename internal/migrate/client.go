package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// requestLimit outlasts the minute after which the API server itself answers that a request timed out.
	requestLimit = 70 * time.Second
	// maxRestarts is how often a list may lose its place.
	maxRestarts = 3
)

// An action is the purpose of a request.
type action string

const (
	discovering action = "discovery"
	listing     action = "list"
	writing     action = "write"
)

// A request is a merge patch if its action is writing, and otherwise a GET.
type request struct {
	action action
	path   string
	// For discovery, resource has at most a group and a version.
	resource resource
	// limit and token select a page of a list.
	limit int
	token string
	// object is the target of a write, as it was listed.
	object metadata
}

// A client sends requests and retries them.
type client struct {
	rest     rest.Interface
	writes   flowcontrol.RateLimiter
	retryFor time.Duration
	// stop ends the migration.
	stop context.CancelCauseFunc
	// exhausted has each reason that has outlasted retryFor. The migration has failed by then, so it is not retried again.
	exhausted sync.Map
}

func newClient(config *rest.Config, rate int, retryFor time.Duration, stop context.CancelCauseFunc) (*client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	// The server would warn of a deprecated field once for each object.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for the storage migration: %w", err)
	}
	return &client{rest: api, writes: flowcontrol.NewTokenBucketRateLimiter(float32(rate), 1), retryFor: retryFor, stop: stop}, nil
}

// eachPage gives visit the items of each page of a list. It returns nil if it reached the end.
// client-go's pager would answer an expired token by failing, or by listing everything at once.
func eachPage[T any](ctx context.Context, c *client, r request, visit func([]T)) *problem {
	restarts, resumed := 0, false
	for {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		switch p := c.do(ctx, r, &page); {
		case p == nil:
			visit(page.Items)
			r.token, resumed = page.Metadata.Continue, false
			if r.token == "" {
				return nil
			}
		case p.expired && restarts < maxRestarts:
			// The new token goes on from the same key in a later snapshot, which misses only objects that are new.
			// Without one the list starts again, and some objects are counted twice.
			if p.resume == "" || resumed {
				restarts++
			}
			r.token, resumed = p.resume, true
		default:
			return p
		}
	}
}

// do sends a request until it works or a retry is pointless, and decodes the answer. It returns nil on success.
func (c *client) do(ctx context.Context, r request, into any) *problem {
	var deadline time.Time
	// By default the pause grows from a quarter of a second to five seconds.
	for pause := c.retryFor / 240; ; pause = min(2*pause, c.retryFor/12) {
		// Wait fails early if its turn would come after the deadline of ctx.
		if r.action == writing && c.writes.Wait(ctx) != nil {
			<-ctx.Done()
		}
		start := time.Now()
		p := c.send(ctx, r, into)
		if p != nil && ctx.Err() != nil {
			return &problem{reason: reason{kind: interrupted}}
		}
		if p == nil || !p.transient {
			return p
		}
		p.took = time.Since(start)
		if deadline.IsZero() {
			deadline = time.Now().Add(c.retryFor)
		}
		wait := max(pause, p.retryAfter)
		if _, known := c.exhausted.Load(p.reason); known || wait > time.Until(deadline) {
			c.giveUp(ctx, p)
			return p
		}
		_ = poll.Sleep(ctx, wait) // The next send notices that ctx has ended.
	}
}

// giveUp ends the retries for a problem's reason. If the server is gone it ends the migration, whose
// every remaining request might take requestLimit.
func (c *client) giveUp(ctx context.Context, p *problem) {
	c.exhausted.Store(p.reason, true)
	if p.who != noAnswer {
		return
	}
	if probe := c.send(ctx, request{action: "connection", path: "/version"}, &struct{}{}); probe != nil && probe.who == noAnswer && ctx.Err() == nil {
		remaining := group{reason: probe.reason, subjects: []subject{{plural: "the remaining objects"}}, message: probe.message}
		c.stop(remaining.err())
	}
}

// send makes one attempt.
func (c *client) send(ctx context.Context, r request, into any) *problem {
	ctx, cancel := poll.Within(ctx, requestLimit)
	defer cancel()
	// An aggregated API may send whole objects instead of their metadata.
	const metadataOnly = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata%s,application/json"
	call := c.rest.Get()
	switch r.action {
	case listing:
		call.SetHeader("Accept", fmt.Sprintf(metadataOnly, "List"))
	case writing:
		// The resourceVersion is a precondition, so a new one in the answer comes from this write.
		patch, _ := json.Marshal(object{metadata{ResourceVersion: r.object.ResourceVersion}}) // Strings always encode.
		call = c.rest.Patch(types.MergePatchType).Body(patch).SetHeader("Accept", fmt.Sprintf(metadataOnly, ""))
	}
	if r.limit > 0 {
		call.Param("limit", strconv.Itoa(r.limit)).Param("continue", r.token)
	}
	answer := call.AbsPath(r.path).MaxRetries(0).Do(ctx)
	if err := answer.Error(); err != nil {
		return classify(r, err)
	}
	if body, _ := answer.Raw(); json.Unmarshal(body, into) != nil { // Its error may quote the body.
		return &problem{reason: reason{kind: failed, action: r.action, who: "unreadable answer"}, transient: true}
	}
	return nil
}
