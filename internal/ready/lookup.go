package ready

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const queryLimit = 2 * time.Second

// query asks one server for the A and AAAA records of name.
func query(ctx context.Context, server, name string, recursive bool) (answer, error) {
	var a answer
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		question := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)
		question.RecursionDesired = recursive
		reply, _, err := (&dns.Client{Timeout: queryLimit}).ExchangeContext(ctx, question, server)
		if err != nil {
			return a, err
		}
		// Some networks redirect all traffic on port 53 to their own resolver, whose answers are not authoritative.
		if !recursive && !reply.Authoritative {
			return a, errors.New("the answer is not authoritative")
		}
		for _, record := range slices.Concat(reply.Answer, reply.Ns) {
			var ip net.IP
			switch r := record.(type) {
			case *dns.A:
				ip = r.A
			case *dns.AAAA:
				ip = r.AAAA
			case *dns.CNAME:
				a.indirect = true
			}
			address, isAddress := netip.AddrFromSlice(ip)
			address = address.Unmap()
			if isAddress {
				a.addresses = append(a.addresses, address)
			}
			if slices.Contains(placeholders, address) || reply.Rcode == dns.RcodeNameError {
				a.ttl = max(a.ttl, time.Duration(record.Header().Ttl)*time.Second)
			}
		}
	}
	return a, nil
}

// nameServers is the lookup that asks each of the zone's name servers, and gives the worst answer.
func nameServers(name string, zone func() string) lookup {
	var servers []string
	return func(ctx context.Context) (answer, error) {
		if servers == nil {
			servers = findNameServers(ctx, zone())
		}
		return askAll(ctx, servers, name)
	}
}

func askAll(ctx context.Context, servers []string, name string) (answer, error) {
	answers := make([]answer, len(servers))
	errs := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, server := range servers {
		wg.Go(func() { answers[i], errs[i] = query(ctx, server, name, false) })
	}
	wg.Wait()
	worst, err := answer{}, errNoNameServers
	for i, a := range answers {
		if errs[i] == nil && (err != nil || a.problem() != "") {
			worst, err = a, nil
		}
	}
	return worst, err
}

// findNameServers returns the addresses of the servers of zone, or of the nearest zone above it.
func findNameServers(ctx context.Context, zone string) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*queryLimit)
	defer cancel()
	var servers []string
	for ; strings.Contains(zone, ".") && servers == nil; _, zone, _ = strings.Cut(zone, ".") {
		records, _ := net.DefaultResolver.LookupNS(ctx, zone+".") // Without any, the lookup is left out.
		for _, record := range records {
			if addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", record.Host); err == nil {
				servers = append(servers, netip.AddrPortFrom(addresses[0].Unmap(), 53).String())
			}
		}
	}
	return servers
}

// systemResolver is the lookup that resolves the name as every client on this machine will.
func systemResolver(name string) lookup {
	return func(ctx context.Context) (answer, error) {
		var a answer
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name+".")
		if failed, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failed.IsNotFound) {
			return a, fmt.Errorf("resolving %s: %w", name, err)
		}
		for _, address := range addresses {
			a.addresses = append(a.addresses, address.Unmap())
		}
		// The system resolver's API does not return the TTL, so query its server directly.
		if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); a.problem() != "" && err == nil && len(config.Servers) > 0 {
			held, _ := query(ctx, net.JoinHostPort(config.Servers[0], config.Port), name, true)
			a.ttl = held.ttl
		}
		return a, nil
	}
}
