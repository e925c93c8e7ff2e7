package kube

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// An API is the ways to reach an API server whose address changes with its machine.
type API struct {
	// Client goes by the server's name.
	Client kubernetes.Interface
	// Detour, if set, returns a client for the new address while this machine's resolver holds the old one, and otherwise nil.
	Detour func(context.Context) kubernetes.Interface
}

// A Route is how a request got its answer.
type Route int

// The routes.
const (
	ByName Route = iota
	ByDetour
	NotAtAll
)

// Try makes a request by name and, if that fails, by the detour. limit bounds each of the two. The error is the first one's.
func (a API) Try(ctx context.Context, limit time.Duration, request func(context.Context, kubernetes.Interface) error) (Route, error) {
	send := func(client kubernetes.Interface) error {
		limited, cancel := poll.Within(ctx, limit)
		defer cancel()
		return request(limited, client)
	}
	err := send(a.Client)
	if err == nil {
		return ByName, nil
	}
	if a.Detour == nil {
		return NotAtAll, err
	}
	detour := a.Detour(ctx)
	if detour == nil || send(detour) != nil {
		return NotAtAll, err
	}
	return ByDetour, err
}
