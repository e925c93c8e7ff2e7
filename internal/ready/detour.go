package ready

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// NewDetour returns a function that gives a client for the API server's new address while this machine's resolver
// holds only old ones, and otherwise nil. That function is not safe for concurrent use.
func NewDetour(config *rest.Config, cluster string) func(context.Context) kubernetes.Interface {
	name := kube.Host(config)
	_, above, _ := strings.Cut(name, ".")
	addresses := staleCheck{resolver: systemResolver(name)}
	if kops.InDomain(name, cluster) {
		addresses.nameServers = nameServers(name, func() string { return above })
	}
	return func(ctx context.Context) kubernetes.Interface {
		address := addresses.fresh(ctx)
		if !address.IsValid() {
			return nil
		}
		client, err := kube.Reconnecting(kube.At(config, address.String()))
		if err != nil {
			return nil
		}
		return client
	}
}

// A staleCheck compares the resolver's answer with that of the zone's name servers. nameServers is nil if none can be asked.
type staleCheck struct{ nameServers, resolver lookup }

// fresh returns an address that the name servers give, if the resolver gives none of theirs. Otherwise it returns zero.
func (s *staleCheck) fresh(ctx context.Context) netip.Addr {
	if s.nameServers == nil {
		return netip.Addr{}
	}
	served, err := s.nameServers(ctx)
	if errors.Is(err, errNoNameServers) && ctx.Err() == nil {
		s.nameServers = nil // Asking again would slow each probe down.
	}
	if err != nil || served.problem() != "" || len(served.addresses) == 0 {
		return netip.Addr{}
	}
	held, err := s.resolver(ctx)
	if err != nil || slices.ContainsFunc(held.addresses, func(a netip.Addr) bool { return slices.Contains(served.addresses, a) }) {
		return netip.Addr{}
	}
	return served.addresses[0]
}
