// Package boskos leases a cloud project from Prow's resource manager.
package boskos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	retryPause = 2 * time.Second
	// retryLimit is how long a request is retried when the run cannot continue without an answer.
	retryLimit = time.Minute
)

// A Lease is all that any process needs to renew or release a resource.
type Lease struct {
	Server string `json:"server"`
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	// Renewed is when Boskos was last known to hold the resource for the owner. Zero is unknown.
	Renewed time.Time `json:"renewed,omitzero"`
}

// ErrLost means that the resource is no longer the owner's.
var ErrLost = errors.New("the lease is no longer held")

// InProject adds the project's name to an error that holds ErrLost or ErrUnconfirmed.
func InProject(project string, err error) error {
	return failure.Cause{Rule: failure.LeaseLost, Key: project}.Errorf("project %s: %w", project, err)
}

// Acquire waits for a free resource of a type until ctx ends.
func Acquire(ctx context.Context, server, owner, kind string) (Lease, error) {
	lease := Lease{Server: server, Owner: owner}
	// The request's ID keeps its place in Boskos' queue between tries.
	query := url.Values{"type": {kind}, "state": {"free"}, "dest": {"busy"}, "request_id": {rand.Text()}}
	err := poll.Until(ctx, retryPause, func(ctx context.Context) error {
		lease.Renewed = time.Now().UTC()
		// Do not cancel the request: Boskos could lease us a resource that nobody would then release.
		status, body, err := lease.post(context.WithoutCancel(ctx), "acquire", query)
		if status == http.StatusBadRequest {
			return poll.Permanent(err)
		}
		if err != nil {
			return err
		}
		var resource struct{ Name string }
		err = json.Unmarshal(body, &resource)
		lease.Name = resource.Name
		return poll.Permanent(err)
	})
	if err != nil {
		return Lease{}, fmt.Errorf("leasing %q from Boskos at %s: %w", kind, server, err)
	}
	return lease, nil
}

// Release hands the resource to Boskos' janitor. One that is no longer held counts as released.
func (l Lease) Release(ctx context.Context) error {
	err := poll.For(ctx, retryLimit, retryPause, func(ctx context.Context) error {
		if err := l.change(ctx, "release", url.Values{"dest": {"dirty"}}); !errors.Is(err, ErrLost) {
			return err
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("telling Boskos to release %s: %w", l.Name, err)
	}
	return nil
}

// change sends one request. Boskos answers 401 for another owner or none, and 409 for another state.
// Its 404 proves nothing, since it gives that for any failure to read its storage (Update in boskos/ranch/ranch.go).
func (l Lease) change(ctx context.Context, action string, query url.Values) error {
	query.Set("name", l.Name)
	status, _, err := l.post(ctx, action, query)
	if status == http.StatusUnauthorized || status == http.StatusConflict {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}

func (l Lease) post(ctx context.Context, action string, query url.Values) (status int, body []byte, err error) {
	ctx, cancel := poll.Within(ctx, 20*time.Second)
	defer cancel()
	query.Set("owner", l.Owner)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(l.Server, "/")+"/"+action+"?"+query.Encode(), nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.200s", response.Status, strings.TrimSpace(string(body)))
	}
	return response.StatusCode, body, err
}
