package roll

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

// A route is how a request got its answer.
type route int

const (
	byName route = iota
	byDetour
	notAtAll
)

// try makes a request by name and, if that fails, by the detour. limit bounds each of the two.
func (a API) try(ctx context.Context, limit time.Duration, request func(context.Context, kubernetes.Interface) error) route {
	answers := func(client kubernetes.Interface) bool {
		limited, cancel := poll.Within(ctx, limit)
		defer cancel()
		return client != nil && request(limited, client) == nil
	}
	switch {
	case answers(a.Client):
		return byName
	case a.Detour != nil && answers(a.Detour(ctx)):
		return byDetour
	}
	return notAtAll
}
