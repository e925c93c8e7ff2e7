package sweep

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Record is one record set of a DNS zone. Its names are in lower case, and have no final dot.
type Record struct {
	Name, Type string
	// Set tells apart the records of one name and type that have a routing policy.
	Set    string
	Values []string
	// Alias is the name of the load balancer that the record stands for, or "".
	Alias string

	// index is its place among the zone's records.
	index int
}

func (r Record) String() string { return strings.TrimSpace(r.Name + " " + r.Type + " " + r.Set) }

type recordsByName map[string][]*Record

// NoteClaims sets Claimed if one of the records names the cluster as its owner.
func (s *Scope) NoteClaims(records []Record) {
	s.Claimed = s.Claimed || slices.ContainsFunc(records, s.isOwnClaim)
}

func (s *Scope) isOwnClaim(r Record) bool { return r.owner() == "kops-"+s.Cluster }

// OthersClaimsAtKopsHosts returns the claims of another external-dns that kops would delete, since it goes by names alone.
func OthersClaimsAtKopsHosts(cluster string, records []Record) (names []string) {
	for _, r := range records {
		label, isBeneath := strings.CutSuffix(strings.TrimPrefix(r.Name, "aaaa-"), "."+cluster)
		isOthers := r.owner() != "" && r.owner() != "kops-"+cluster
		if isOthers && isBeneath && kops.IsHost(label) {
			names = append(names, r.String())
		}
	}
	return names
}

// RecordResources returns what the cluster has among a zone's records. Each host is one resource, so that an address
// record and its claims go together. remove deletes the records with these indices, all or none.
func (s *Scope) RecordResources(zone string, records []Record, remove func(ctx context.Context, indices []int) error) []Resource {
	for i := range records {
		records[i].index = i
	}
	owned, kept := s.sortRecords(records)
	var beneath, elsewhere []Resource
	for _, host := range slices.Sorted(maps.Keys(owned)) {
		var names []string
		var indices []int
		for _, record := range owned[host] {
			names = append(names, record.String())
			indices = append(indices, record.index)
		}
		slices.Sort(names)
		r := Resource{ID: strings.Join(names, ", ") + " in " + zone}
		r.Delete = untilDone(func(ctx context.Context) error { return remove(ctx, indices) })
		if kops.InDomain(host, s.Cluster) {
			beneath = append(beneath, r)
		} else {
			elsewhere = append(elsewhere, r)
		}
	}
	// The claims beneath the cluster's name go last, since they tell a later sweep to read the rest of the zone.
	for i, r := range beneath {
		beneath[i].Delete = func(ctx context.Context) error {
			for _, first := range elsewhere {
				if err := first.Delete(ctx); err != nil {
					return err
				}
			}
			return r.Delete(ctx)
		}
	}
	found := slices.Concat(elsewhere, beneath)
	for _, record := range kept {
		found = append(found, Resource{ID: record.String() + " in " + zone, Unrelated: true, Problem: "nothing shows that it is this cluster's alone"})
	}
	return found
}

// untilDone returns a function that does nothing once do has succeeded. It is safe for concurrent use.
func untilDone(do func(context.Context) error) func(context.Context) error {
	var mu sync.Mutex
	var done bool
	return func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		if done {
			return nil
		}
		err := do(ctx)
		done = err == nil
		return err
	}
}

// sortRecords returns the cluster's records by host, and the others that lie beneath its name or name it as their owner.
func (s *Scope) sortRecords(records []Record) (owned recordsByName, kept []Record) {
	zone := newRegistry(records)
	ours, theirs := map[string][]claim{}, map[string]bool{}
	for name := range zone.claims {
		for _, c := range zone.claimsAt(name) {
			// external-dns writes one value, so someone else has added any other.
			if !s.isOwnClaim(*c.Record) || len(c.Values) > 1 {
				_, base := splitClaimName(name)
				theirs[name], theirs[base] = true, true
			} else if c.host != "" {
				ours[c.host] = append(ours[c.host], c)
			}
		}
	}
	// api.internal.CLUSTER is also the public API name of a cluster called internal.CLUSTER.
	if zone.hasAny("api.internal.internal." + s.Cluster) {
		theirs["api.internal."+s.Cluster] = true
	}

	owned = recordsByName{}
	isOwned := map[*Record]bool{}
	own := func(host string, record *Record) {
		if !theirs[host] {
			owned[host] = append(owned[host], record)
			isOwned[record] = true
		}
	}
	for host, claims := range ours {
		for _, c := range claims {
			own(host, c.Record)
		}
	}
	for host, addresses := range zone.addresses {
		label, isBeneath := strings.CutSuffix(host, "."+s.Cluster)
		byKops := isBeneath && kops.IsHost(label) && (len(ours[host]) > 0 || slices.ContainsFunc(addresses, s.kopsWrote))
		for _, record := range addresses {
			if byKops || slices.ContainsFunc(ours[host], func(c claim) bool { return c.covers(record) }) {
				own(host, record)
			}
		}
	}
	for i, record := range records {
		isZonesOwn := record.Type == "SOA" || record.Type == "NS"
		if !isOwned[&records[i]] && !isZonesOwn && (kops.InDomain(record.Name, s.Cluster) || s.isOwnClaim(record)) {
			kept = append(kept, record)
		}
	}
	return owned, kept
}

// kopsWrote reports whether a record at one of kops' host names is the cluster's. kops writes no CNAME, and
// no record whose targets lie in a routing policy.
func (s *Scope) kopsWrote(record *Record) bool {
	targets := record.Values
	if record.Alias != "" {
		targets = []string{record.Alias}
	}
	isOurs := func(target string) bool { return s.Addresses[target] || kops.IsPlaceholder(target) }
	isPlain := record.Type != "CNAME" && len(targets) > 0
	return isPlain && (s.DNS == DNSPublished || slices.ContainsFunc(targets, isOurs))
}
