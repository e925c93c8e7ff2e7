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

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const retryPause = 2 * time.Second

// A Lease is all that any process needs to renew or release a resource.
type Lease struct {
	Server string `json:"server"`
	Owner  string `json:"owner"`
	Name   string `json:"name"`
}

// ErrLost means that the resource is no longer the owner's.
var ErrLost = errors.New("the lease is no longer held")

// Acquire waits for a free resource of a type until ctx ends.
func Acquire(ctx context.Context, server, owner, kind string) (Lease, error) {
	lease := Lease{Server: server, Owner: owner}
	// The request's ID keeps its place in Boskos' queue between tries.
	query := url.Values{"type": {kind}, "state": {"free"}, "dest": {"busy"}, "request_id": {rand.Text()}}
	err := poll.Until(ctx, retryPause, func(ctx context.Context) error {
		// An answer that was abandoned could hold a resource that nobody would release.
		status, body, err := lease.post(context.WithoutCancel(ctx), "acquire", query)
		if status == http.StatusBadRequest {
			return poll.Final(err)
		}
		if err != nil {
			return err
		}
		var resource struct{ Name string }
		err = json.Unmarshal(body, &resource)
		lease.Name = resource.Name
		return poll.Final(err)
	})
	if err != nil {
		return Lease{}, fmt.Errorf("leasing a %s from %s: %w", kind, server, err)
	}
	return lease, nil
}

// Renew tells Boskos that the resource is still in use.
func (l Lease) Renew(ctx context.Context) error {
	return l.change(ctx, "update", url.Values{"state": {"busy"}})
}

// Release hands the resource to Boskos' janitor. One that is no longer held counts as released.
func (l Lease) Release(ctx context.Context) error {
	if err := l.change(ctx, "release", url.Values{"dest": {"dirty"}}); !errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

// Heartbeat renews the lease until ctx ends.
func (l Lease) Heartbeat(ctx context.Context, every time.Duration) {
	for poll.Sleep(ctx, every) == nil {
		if err := l.Renew(ctx); err != nil && ctx.Err() == nil {
			klog.Warning(step.Calm(err.Error()))
		}
	}
}

func (l Lease) change(ctx context.Context, action string, query url.Values) error {
	query.Set("name", l.Name)
	err := poll.For(ctx, time.Minute, retryPause, func(ctx context.Context) error {
		status, _, err := l.post(ctx, action, query)
		if status == http.StatusUnauthorized || status == http.StatusNotFound || status == http.StatusConflict {
			return poll.Final(fmt.Errorf("%w: %w", ErrLost, err))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("telling Boskos to %s %s: %w", action, l.Name, err)
	}
	return nil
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
	if body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20)); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.200s", response.Status, strings.TrimSpace(string(body)))
	}
	return response.StatusCode, body, err
}
