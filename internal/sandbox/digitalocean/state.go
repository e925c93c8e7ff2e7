package digitalocean

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// ReadState returns the droplets, the load balancers and the domains, whose IDs are their names.
func (s *Server) ReadState(context.Context) (emulated.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	state := emulated.State{Balancers: map[string]string{}}
	for _, d := range s.droplets {
		state.Instances = append(state.Instances, d.machine)
		for _, b := range s.balancers {
			if slices.Contains(d.Tags, b.Tag) && b.Region.Slug == d.Region.Slug {
				state.Balancers[b.IP] = d.machine.Cluster
			}
		}
	}
	for domain, records := range s.records {
		zone := emulated.Zone{ID: domain, Name: domain + "."}
		for _, r := range records {
			name := strings.TrimPrefix(r.Name+"."+zone.Name, "@.")
			i := slices.IndexFunc(zone.Records, func(set emulated.Record) bool { return set.Name == name && set.Type == r.Type })
			if i < 0 {
				i = len(zone.Records)
				zone.Records = append(zone.Records, emulated.Record{Name: name, Type: r.Type, TTL: uint32(r.TTL)})
			}
			zone.Records[i].Values = append(zone.Records[i].Values, r.Data)
		}
		state.Zones = append(state.Zones, zone)
	}
	return state, nil
}

// WriteRecords creates or replaces records, and reports whether the domain is one of the account's.
func (s *Server) WriteRecords(domain string, sets []emulated.Record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, exists := s.records[domain]; !exists {
		return false
	}
	for _, set := range sets {
		s.records[domain] = slices.DeleteFunc(s.records[domain], func(r *godo.DomainRecord) bool { return r.Name+"."+domain+"." == set.Name && r.Type == set.Type })
		for _, value := range set.Values {
			s.addRecord(domain, godo.DomainRecord{Name: set.Name, Type: set.Type, TTL: int(set.TTL), Data: value})
		}
	}
	return true
}

// Inventory lists everything in the account.
func (s *Server) Inventory(context.Context) (all []emulated.Resource, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	add := func(kind, name, id string) {
		all = append(all, emulated.Resource{Kind: "do-" + kind, ID: name + " " + id})
	}
	for _, d := range s.droplets {
		add("droplets", d.Name, strconv.Itoa(d.ID))
	}
	for _, v := range s.volumes {
		add("volumes", v.Name, v.ID)
	}
	for _, b := range s.balancers {
		add("loadBalancers", b.Name, b.ID)
	}
	for _, vpc := range s.vpcs {
		add("vpcs", vpc.Name, vpc.ID)
	}
	for _, key := range s.keys {
		add("keys", key.Name, strconv.Itoa(key.ID))
	}
	for domain, records := range s.records {
		for _, r := range records {
			add("records", r.Name+"."+domain, r.Type)
		}
	}
	return all, nil
}
