package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
)

const ownClaim = `"heritage=external-dns,external-dns/owner=kops-c.example"`

// recordsOf reads words such as HOST:TYPE or HOST:TYPE:SET beneath domain. TXT is a claim of the cluster "c.example",
// THEIRS is another's, and MIXED is the cluster's with a further value.
func recordsOf(domain, specs string) (records []Record) {
	for spec := range strings.FieldsSeq(specs) {
		parts := strings.Split(spec+":", ":")
		record := Record{Name: parts[0] + "." + domain, Type: parts[1], Set: parts[2], Values: []string{"192.0.2.1"}}
		switch parts[1] {
		case "TXT":
			record.Values = []string{ownClaim}
		case "THEIRS":
			record.Type, record.Values = "TXT", []string{`"heritage=external-dns,external-dns/owner=other"`}
		case "MIXED":
			record.Type, record.Values = "TXT", []string{ownClaim, `"v=spf1 -all"`}
		case "ALIAS":
			record.Type, record.Values, record.Alias = "A", nil, "lb.example"
		}
		records = append(records, record)
	}
	return records
}

func TestWhatAClaimCovers(t *testing.T) {
	for name, c := range map[string]struct{ deleted, spared string }{
		"a host that starts like a claim":    {"a-b:A a-b:TXT a-a-b:TXT", "b:A"},
		"the same, as an alias":              {"cname-b:ALIAS cname-b:TXT cname-cname-b:TXT", "b:CNAME"},
		"the same, in the old form alone":    {"", "a-b:A a-b:TXT b:A"},
		"the same, when its address is gone": {"a-b:TXT a-a-b:TXT", "b:A"},
		"two such hosts":                     {"a-b:A a-b:TXT a-a-b:TXT b:A b:TXT", ""},
		"a record beside a typed claim":      {"b:A b:TXT a-b:TXT", "a-b:A"},
		"another's host beside ours":         {"", "a-b:A a-b:THEIRS a-a-b:TXT b:A"},
		"the new form alone":                 {"b:A a-b:TXT c:AAAA aaaa-c:TXT", ""},
		"another type":                       {"b:A b:TXT a-b:TXT aaaa-c:TXT cname-d:TXT", "b:AAAA c:A d:A"},
		"an alias":                           {"b:ALIAS cname-b:TXT c:ALIAS a-c:TXT", ""},
		"another set":                        {"b:A:blue a-b:TXT:blue", "b:A:green"},
		"a claim on a delegation":            {"b:TXT ns-b:TXT", "ns-b:A"},
		"a claim with a further value":       {"", "b:A b:MIXED a-b:TXT"},
	} {
		for _, domain := range []string{"c.example", "elsewhere.example"} {
			records := recordsOf(domain, c.deleted+" "+c.spared)
			s := &Scope{Target: Target{Cluster: "c.example"}}
			owned, kept := s.sortRecords(records)
			deleted := slices.Concat(slices.Collect(maps.Values(owned))...)
			for i, record := range records {
				want := i < len(strings.Fields(c.deleted))
				if slices.Contains(deleted, &records[i]) != want {
					t.Errorf("%s: %s: want deleted = %t", name, record, want)
				}
				isListed := slices.ContainsFunc(kept, func(k Record) bool { return k.String() == record.String() })
				wantListed := !want && (domain == s.Cluster || slices.Contains(record.Values, ownClaim))
				if isListed != wantListed {
					t.Errorf("%s: %s: want kept = %t", name, record, wantListed)
				}
			}
		}
	}
}

func TestRecordsAtKopsHosts(t *testing.T) {
	var records []Record
	for line := range strings.Lines(`api A 1
aaaa-api TXT kops-c.example
api.internal A 1
api.internal.internal A 1
etcd-a.internal A 1
etcd-b.internal A 203.0.113.123
etcd-c.internal A 192.0.2.7
etcd-d.internal ALIAS lb.example
etcd-e.internal CNAME lb.example
bastion MX 1
shop CNAME x
cname-shop TXT kops-c.example
blog A 192.0.2.7
api.sub A 1
api.sub TXT kops-sub.c.example
kops-controller.internal A 1
kops-controller.internal TXT kops-c.example2`) {
		f := strings.Fields(line)
		record := Record{Name: f[0] + ".c.example", Type: f[1], Values: f[2:]}
		switch f[1] {
		case "TXT":
			record.Values = []string{`"heritage=external-dns,external-dns/owner=` + f[2] + `,external-dns/resource=x"`}
		case "ALIAS":
			record.Type, record.Values, record.Alias = "A", nil, f[2]
		}
		records = append(records, record)
	}
	for dns, want := range map[DNS]string{
		DNSPublished: "api etcd-a.internal etcd-b.internal etcd-c.internal etcd-d.internal shop",
		DNSUnknown:   "api etcd-b.internal etcd-c.internal etcd-d.internal shop",
	} {
		// A machine with no public address adds an empty one.
		s := &Scope{Target: Target{Cluster: "c.example", DNS: dns}, Addresses: map[string]bool{"192.0.2.7": true, "lb.example": true, "": true}}
		owned, kept := s.sortRecords(records)
		got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(owned)), " "), ".c.example", "")
		// api and shop each have two records.
		if got != want || len(owned)+2+len(kept) != len(records) {
			t.Errorf("DNS %d: got %s, and kept %v", dns, got, kept)
		}
	}
}

func TestTheClaimsBeneathTheNameGoLast(t *testing.T) {
	records := slices.Concat(recordsOf("c.example", "a-api:TXT"), recordsOf("example", "shop:A a-shop:TXT"))
	refusal := errors.New("refused")
	var removed []int
	s := &Scope{Target: Target{Cluster: "c.example"}}
	found := s.RecordResources("Z", records, func(_ context.Context, indices []int) error {
		if refusal != nil && slices.Contains(indices, 1) {
			return refusal
		}
		removed = append(removed, indices...)
		return nil
	})
	if len(found) != 2 || found[0].ID != "a-shop.example TXT, shop.example A in Z" || found[1].ID != "a-api.c.example TXT in Z" {
		t.Fatalf("found %v", found)
	}
	if err := found[1].Delete(t.Context()); !errors.Is(err, refusal) || removed != nil {
		t.Errorf("got %v, and removed %v", err, removed)
	}
	refusal = nil
	if err := errors.Join(found[1].Delete(t.Context()), found[0].Delete(t.Context())); err != nil || !slices.Equal(removed, []int{2, 1, 0}) {
		t.Errorf("got %v, and removed %v", err, removed)
	}
}

func TestTheNewerClaimNamesTheOwner(t *testing.T) {
	for specs, want := range map[string]string{"api:A": "", "api:TXT": "kops-c.example", "api:TXT a-api:THEIRS": "other", "aaaa-api:THEIRS": ""} {
		if got := OwnerOf("api.c.example", recordsOf("c.example", specs)); got != want {
			t.Errorf("%s: got %q, want %q", specs, got, want)
		}
	}
}

func TestARoutedRecordIsNotKops(t *testing.T) {
	s := &Scope{Target: Target{Cluster: "c.example", DNS: DNSPublished}}
	owned, kept := s.sortRecords([]Record{{Name: "api.c.example", Type: "A"}})
	if len(owned) > 0 || len(kept) != 1 {
		t.Errorf("it deletes %v, and keeps %v", owned, kept)
	}
}
