package digitalocean

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

func (s *Server) routeNetworks() {
	balancerOf := func(r request) *godo.LoadBalancer {
		return find(s.balancers, func(b *godo.LoadBalancer) bool { return b.ID == r.PathValue("id") })
	}
	s.handle("GET /v2/load_balancers", "loadBalancers.list", func(r request) (any, *emulated.Refusal) { return paged(r, "load_balancers", s.balancers) })
	s.handle("GET /v2/load_balancers/{id}", "loadBalancers.get", func(r request) (any, *emulated.Refusal) {
		if b := balancerOf(r); b != nil {
			return named("load_balancer", b)
		}
		return nil, notFound
	})
	s.handle("POST /v2/load_balancers", "loadBalancers.create", decoded(func(_ request, wanted godo.LoadBalancerRequest) (any, *emulated.Refusal) {
		b := &godo.LoadBalancer{
			ID: s.nextUUID(), Name: wanted.Name, Status: "active", IP: address("198.19", s.nextID()), Region: &godo.Region{Slug: wanted.Region},
			Tag: wanted.Tag, DropletIDs: wanted.DropletIDs, VPCUUID: wanted.VPCUUID, Created: s.timestamp().Format(time.RFC3339),
		}
		s.balancers = append(s.balancers, b)
		return named("load_balancer", b)
	}))
	s.handle("DELETE /v2/load_balancers/{id}", "loadBalancers.delete", func(r request) (any, *emulated.Refusal) { return remove(&s.balancers, balancerOf(r)) })

	s.handle("GET /v2/vpcs", "vpcs.list", func(r request) (any, *emulated.Refusal) { return paged(r, "vpcs", s.vpcs) })
	s.handle("POST /v2/vpcs", "vpcs.create", decoded(func(_ request, wanted godo.VPCCreateRequest) (any, *emulated.Refusal) {
		vpc := &godo.VPC{ID: s.nextUUID(), Name: wanted.Name, RegionSlug: wanted.RegionSlug, IPRange: wanted.IPRange, CreatedAt: s.timestamp()}
		s.vpcs = append(s.vpcs, vpc)
		return named("vpc", vpc)
	}))
	s.handle("DELETE /v2/vpcs/{id}", "vpcs.delete", func(r request) (any, *emulated.Refusal) {
		id := r.PathValue("id")
		hasDroplet := slices.ContainsFunc(s.droplets, func(d *droplet) bool { return d.VPCUUID == id })
		if hasDroplet || slices.ContainsFunc(s.balancers, func(b *godo.LoadBalancer) bool { return b.VPCUUID == id }) {
			return nil, emulated.Refuse(http.StatusForbidden, "forbidden", "Can not delete VPC with members")
		}
		return remove(&s.vpcs, find(s.vpcs, func(vpc *godo.VPC) bool { return vpc.ID == id }))
	})
}

func (s *Server) routeDomains() {
	s.handle("GET /v2/domains", "domains.list", func(r request) (any, *emulated.Refusal) {
		var domains []godo.Domain
		for _, name := range slices.Sorted(maps.Keys(s.records)) {
			domains = append(domains, godo.Domain{Name: name})
		}
		return paged(r, "domains", domains)
	})
	inDomain := func(h handler) handler {
		return func(r request) (any, *emulated.Refusal) {
			if _, exists := s.records[r.PathValue("domain")]; !exists {
				return nil, notFound
			}
			return h(r)
		}
	}
	s.handle("GET /v2/domains/{domain}/records", "records.list", inDomain(func(r request) (any, *emulated.Refusal) {
		return paged(r, "domain_records", s.records[r.PathValue("domain")])
	}))
	s.handle("POST /v2/domains/{domain}/records", "records.create", inDomain(decoded(func(r request, wanted godo.DomainRecord) (any, *emulated.Refusal) {
		return named("domain_record", s.addRecord(r.PathValue("domain"), wanted))
	})))
	s.handle("DELETE /v2/domains/{domain}/records/{id}", "records.delete", inDomain(func(r request) (any, *emulated.Refusal) {
		records := s.records[r.PathValue("domain")]
		answer, refusal := remove(&records, find(records, func(record *godo.DomainRecord) bool { return strconv.Itoa(record.ID) == r.PathValue("id") }))
		s.records[r.PathValue("domain")] = records
		return answer, refusal
	}))
}

// addRecord takes a name that is relative to the domain, or that ends with it and a dot.
func (s *Server) addRecord(domain string, record godo.DomainRecord) *godo.DomainRecord {
	record.ID, record.Name = s.nextID(), strings.TrimSuffix(record.Name, "."+domain+".")
	s.records[domain] = append(s.records[domain], &record)
	return &record
}
