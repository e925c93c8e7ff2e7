package google

import (
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/dns/v1"
)

// Zone is the managed zone in Project.
const Zone = "tests-kops-gce.k8s.io"

// NameServer is the zone's.
const NameServer = "ns-cloud-a1.googledomains.com."

// ZoneID is the zone's name in the API.
const ZoneID = "tests"

// dnsAPI holds the record sets of Zone, sorted by recordKey.
type dnsAPI struct {
	records []*dns.ResourceRecordSet
}

func newDNS() dnsAPI {
	return dnsAPI{[]*dns.ResourceRecordSet{{Name: Zone + ".", Type: "NS", Ttl: 21600, Rrdatas: []string{NameServer}}}}
}

func recordKey(r *dns.ResourceRecordSet) string { return r.Name + " " + r.Type }

func (s *Server) routeDNS() {
	const zones = "dns.googleapis.com/dns/v1/projects/{project}/managedZones"
	inZone := func(h handler) handler {
		return func(r request) (any, error) {
			if r.project != Project || r.PathValue("id") != ZoneID {
				return nil, notFound(r.PathValue("id"))
			}
			return h(r)
		}
	}
	s.handle("GET "+zones, "dns", "managedZones.list", func(r request) (any, error) {
		var list dns.ManagedZonesListResponse
		if r.project == Project {
			list.ManagedZones = []*dns.ManagedZone{{Name: ZoneID, Id: 1, DnsName: Zone + ".", Visibility: "public", NameServers: []string{NameServer}}}
		}
		return &list, nil
	})
	s.handle("GET "+zones+"/{id}/rrsets", "dns", "resourceRecordSets.list", inZone(func(r request) (any, error) {
		name := r.URL.Query().Get("name")
		matching := slices.DeleteFunc(slices.Clone(s.dns.records), func(record *dns.ResourceRecordSet) bool { return name != "" && record.Name != name })
		records, next := page(s, r, matching, recordKey)
		return &dns.ResourceRecordSetsListResponse{Rrsets: records, NextPageToken: next}, nil
	}))
	s.handle("POST "+zones+"/{id}/changes", "dns", "changes.create", inZone(func(r request) (any, error) {
		change := dns.Change{}
		if err := r.decode(&change); err != nil {
			return nil, err
		}
		change.Status = "done"
		return &change, s.dns.apply(change)
	}))
}

// apply makes all of a change or none. A deletion must match the stored record set exactly.
func (d *dnsAPI) apply(change dns.Change) error {
	records := slices.Clone(d.records)
	find := func(wanted *dns.ResourceRecordSet) int {
		return slices.IndexFunc(records, func(r *dns.ResourceRecordSet) bool { return recordKey(r) == recordKey(wanted) })
	}
	for _, deleted := range change.Deletions {
		i := find(deleted)
		if i < 0 {
			return notFound(recordKey(deleted))
		}
		if records[i].Ttl != deleted.Ttl || !slices.Equal(records[i].Rrdatas, deleted.Rrdatas) {
			return &apiError{http.StatusPreconditionFailed, "conditionNotMet", "Precondition not met for " + recordKey(deleted)}
		}
		records = slices.Delete(records, i, i+1)
	}
	for _, added := range change.Additions {
		if added.Name = strings.TrimSuffix(added.Name, ".") + "."; find(added) >= 0 {
			return alreadyExists(recordKey(added))
		}
		records = append(records, added)
	}
	slices.SortFunc(records, func(a, b *dns.ResourceRecordSet) int { return strings.Compare(recordKey(a), recordKey(b)) })
	d.records = records
	return nil
}
