package deployer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// addressServices have different operators, and answer over IPv4 only.
var addressServices = []string{"https://checkip.amazonaws.com", "https://api.ipify.org", "https://ipv4.icanhazip.com"}

// carrierNAT is not private in netip's sense, and is no public address either.
var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// findPublicAddress asks the services in turn, again and again until ctx ends, and returns the first good answer.
func findPublicAddress(ctx context.Context, services []string) (netip.Prefix, error) {
	var found netip.Prefix
	err := poll.Until(ctx, 2*time.Second, func(ctx context.Context) error {
		var errs []error
		for _, service := range services {
			address, err := askAddress(ctx, service)
			if err == nil {
				found = netip.PrefixFrom(address, address.BitLen())
				return nil
			}
			errs = append(errs, fmt.Errorf("%s: %w", service, err))
		}
		return errors.Join(errs...)
	})
	return found, err
}

func askAddress(ctx context.Context, service string) (netip.Addr, error) {
	ctx, cancel := poll.Within(ctx, 5*time.Second)
	defer cancel()
	response, err := fetch.New().Open(ctx, service, nil)
	if err != nil {
		return netip.Addr{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 64))
	if err != nil {
		return netip.Addr{}, err
	}
	address, err := netip.ParseAddr(strings.TrimSpace(string(body)))
	if err != nil || !address.Is4() || !address.IsGlobalUnicast() || address.IsPrivate() || carrierNAT.Contains(address) {
		return netip.Addr{}, fmt.Errorf("%q is not a public IPv4 address", body)
	}
	return address, nil
}
