package aws

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// recordOf reads HOST:TYPE or HOST:TYPE:SET. TXT is a claim of the cluster "c.example", and THEIRS is another's.
func recordOf(spec string) types.ResourceRecordSet {
	parts := strings.Split(spec+":", ":")
	record := types.ResourceRecordSet{Name: new(parts[0] + ".c.example."), Type: types.RRType(parts[1]), SetIdentifier: &parts[2]}
	value := "192.0.2.1"
	switch parts[1] {
	case "TXT":
		value = `"heritage=external-dns,external-dns/owner=kops-c.example"`
	case "THEIRS":
		record.Type = types.RRTypeTxt
		value = `"heritage=external-dns,external-dns/owner=other"`
	case "ALIAS":
		record.Type = types.RRTypeA
		record.AliasTarget = &types.AliasTarget{DNSName: new("lb.example.")}
	}
	record.ResourceRecords = []types.ResourceRecord{{Value: &value}}
	return record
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
	} {
		var records []types.ResourceRecordSet
		for spec := range strings.FieldsSeq(c.deleted + " " + c.spared) {
			records = append(records, recordOf(spec))
		}
		s := &scope{Scope: &sweep.Scope{Target: sweep.Target{Cluster: "c.example"}}}
		owned, _ := s.sortRecords(records)
		var deleted []*string
		for _, group := range owned {
			for _, record := range group {
				deleted = append(deleted, record.Name)
			}
		}
		for i, spec := range strings.Fields(c.deleted + " " + c.spared) {
			want := i < len(strings.Fields(c.deleted))
			if slices.Contains(deleted, records[i].Name) != want {
				t.Errorf("%s: %s: want deleted = %t", name, spec, want)
			}
		}
	}
}
