// Package dnsd emulates the system's caching resolver and the name servers of the hosted zones.
package dnsd

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// Addresses in the sandbox's network.
const (
	ResolverAddress   = "127.0.0.53"
	GatewayAddress    = "192.0.2.1"
	nameServerAddress = "192.0.2.2"
	// unreachableAddress is outside the local networks, so there is no route to it.
	unreachableAddress = "203.0.113.53"
)

// negativeTTL is the negative caching time of Route 53's default SOA record.
const negativeTTL = 900

const impatientTTL = 60

// A Server answers DNS queries from the account's current state.
type Server struct {
	Faults *fault.Set
	// Balancer returns the address behind a load balancer's name, or "".
	Balancer func(name string) string
	// Impatient makes the resolver keep a record for at most impatientTTL, so that a roll does not wait out external-dns' five minutes.
	Impatient bool

	mu    sync.Mutex
	cache map[dns.Question]cached
	// served is the name servers' copy of the Route 53 zones.
	served []emulated.Zone
}

type cached struct {
	answer  []dns.RR
	code    int
	expires time.Time
}

// Serve listens, and answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	s.cache = map[dns.Question]cached{}
	for address, answer := range map[string]func(dns.Question) ([]dns.RR, int){
		ResolverAddress: s.resolve, GatewayAddress: s.resolve, nameServerAddress: s.authoritative,
	} {
		conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", net.JoinHostPort(address, "53"))
		if err != nil {
			return fmt.Errorf("listening for DNS: %w", err)
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, "53"))
		if err != nil {
			return fmt.Errorf("listening for DNS: %w", err)
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		handler := func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			reply.RecursionAvailable, reply.Authoritative = address != nameServerAddress, address == nameServerAddress
			question := query.Question[0] // The server has refused queries without exactly one.
			question.Name = strings.ToLower(question.Name)
			s.mu.Lock()
			reply.Answer, reply.Rcode = answer(question)
			s.mu.Unlock()
			_ = w.WriteMsg(reply)
		}
		// Each ends when its socket closes.
		go func() { _ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(handler)) }()
		go func() { _ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(handler)) }()
	}
	return nil
}

// Update copies Route 53's current records to the name servers.
func (s *Server) Update(zones []emulated.Zone) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hasPlaceholder(s.served) && !hasPlaceholder(zones) && s.Faults.Trigger(fault.DNSNotServed) {
		return
	}
	s.served = zones
}

// Flush empties the resolver's cache.
func (s *Server) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.cache)
}

func hasPlaceholder(zones []emulated.Zone) bool {
	return slices.ContainsFunc(zones, func(z emulated.Zone) bool { return slices.ContainsFunc(z.Records, emulated.Record.IsPlaceholder) })
}

// resolve answers as a caching resolver. Names outside the zones resolve to the gateway by default.
func (s *Server) resolve(q dns.Question) ([]dns.RR, int) {
	if s.zoneOf(q.Name) == nil {
		address := GatewayAddress
		if strings.Contains(q.Name, ".awsdns-") || strings.HasSuffix(q.Name, ".googledomains.com.") || q.Name == digitalocean.NameServer+"." {
			address = nameServerAddress
			if s.Faults.Trigger(fault.NameServersUnreachable) {
				address = unreachableAddress
			}
		} else if balancer := s.Balancer(q.Name); balancer != "" {
			address = balancer
		}
		return records(q, "A", 60, address), dns.RcodeSuccess
	}
	answer, code := s.authoritative(q)
	written := q.Qtype == dns.TypeA && len(answer) > 0 && !strings.HasSuffix(answer[0].String(), emulated.PlaceholderIPv4)
	if written && s.Faults.Trigger(fault.DNSStaleResolver) {
		return records(q, "A", 10, emulated.PlaceholderIPv4), dns.RcodeSuccess
	}
	entry, ok := s.cache[q]
	if !ok || time.Now().After(entry.expires) {
		ttl := uint32(negativeTTL)
		if len(answer) > 0 {
			ttl = answer[0].Header().Ttl
		}
		if len(answer) > 0 && s.Impatient {
			ttl = min(ttl, impatientTTL)
		}
		entry = cached{answer, code, time.Now().Add(time.Duration(ttl) * time.Second)}
		s.cache[q] = entry
	}
	answer = nil
	for _, rr := range entry.answer {
		rr = dns.Copy(rr)
		rr.Header().Ttl = uint32(time.Until(entry.expires).Seconds())
		answer = append(answer, rr)
	}
	return answer, entry.code
}

func (s *Server) authoritative(q dns.Question) ([]dns.RR, int) {
	zone := s.zoneOf(q.Name)
	if zone == nil {
		return nil, dns.RcodeRefused
	}
	var answer []dns.RR
	code := dns.RcodeNameError
	for _, r := range zone.Records {
		if r.Name != q.Name {
			continue
		}
		code = dns.RcodeSuccess
		if r.Alias == "" {
			answer = append(answer, records(q, r.Type, r.TTL, r.Values...)...)
		} else if r.Type == "A" {
			answer = append(answer, records(q, "A", 60, s.Balancer(r.Alias))...)
		}
	}
	return answer, code
}

// zoneOf returns the most specific zone that holds name, or nil.
func (s *Server) zoneOf(name string) *emulated.Zone {
	var best *emulated.Zone
	for i, zone := range s.served {
		if dns.IsSubDomain(zone.Name, name) && (best == nil || len(zone.Name) > len(best.Name)) {
			best = &s.served[i]
		}
	}
	return best
}

// records builds the records among values that answer q.
func records(q dns.Question, kind string, ttl uint32, values ...string) []dns.RR {
	var answer []dns.RR
	for _, value := range values {
		rr, err := dns.NewRR(fmt.Sprintf("%s %d IN %s %s", q.Name, ttl, kind, value))
		if value != "" && err == nil && (rr.Header().Rrtype == q.Qtype || kind == "CNAME") {
			answer = append(answer, rr)
		}
	}
	return answer
}
