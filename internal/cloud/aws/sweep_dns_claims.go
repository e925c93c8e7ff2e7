package aws

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
)

// external-dns claims a host's record with a TXT record at TYPE-HOST. Its older form is a TXT record at the host
// itself, which kops writes too, and external-dns 0.14 writes both. So one at a-b may be about b or about a-b.
var (
	claimOwner = regexp.MustCompile(`heritage=external-dns,external-dns/owner=([^,"]+)`)
	claimTypes = []string{"a", "aaaa", "cname", "dname", "mx", "naptr", "ns", "ptr", "srv", "txt"}
)

// A claim is one of external-dns' TXT records.
type claim struct {
	record types.ResourceRecordSet
	owner  string
	// host is the name that is claimed, or "" if the zone does not show which one is meant.
	host string
	// recordType is one of claimTypes, or "" in the older form.
	recordType string
}

// covers reports whether the claim is about this address record of its host.
func (c claim) covers(record types.ResourceRecordSet) bool {
	if aws.ToString(c.record.SetIdentifier) != aws.ToString(record.SetIdentifier) {
		return false
	}
	isAlias := record.AliasTarget != nil
	switch c.recordType {
	case "":
		return record.Type != types.RRTypeAaaa || isAlias
	case "cname": // external-dns 0.14 counts an alias as a CNAME.
		return record.Type == types.RRTypeCname || isAlias
	}
	return strings.EqualFold(c.recordType, string(record.Type))
}

// A registry is the claims and the address records of a zone, each under the name at which it lies.
type registry struct{ claims, addresses recordsByName }

func newRegistry(records []types.ResourceRecordSet) registry {
	r := registry{claims: recordsByName{}, addresses: recordsByName{}}
	for _, record := range records {
		name := bareName(record.Name)
		switch {
		case record.Type == types.RRTypeTxt && ownerIn(record) != "":
			r.claims[name] = append(r.claims[name], record)
		case record.Type == types.RRTypeA, record.Type == types.RRTypeAaaa, record.Type == types.RRTypeCname:
			r.addresses[name] = append(r.addresses[name], record)
		}
	}
	return r
}

func ownerIn(record types.ResourceRecordSet) string {
	match := claimOwner.FindStringSubmatch(strings.Join(values(record), ""))
	if match == nil {
		return ""
	}
	return match[1]
}

// splitClaimName reads a name as TYPE-HOST. It returns no type and the whole name if it has another form.
func splitClaimName(name string) (recordType, host string) {
	recordType, host, found := strings.Cut(name, "-")
	if !found || !slices.Contains(claimTypes, recordType) {
		return "", name
	}
	return recordType, host
}

func (r registry) hasTypedClaim(host string) bool {
	return slices.ContainsFunc(claimTypes, func(recordType string) bool { return r.claims[recordType+"-"+host] != nil })
}

func (r registry) hasAny(host string) bool {
	return r.addresses[host] != nil || r.claims[host] != nil || r.hasTypedClaim(host)
}

// claimsAt reads the claims that lie at a name. Where the name has two readings, the records around it decide.
func (r registry) claimsAt(name string) (claims []claim) {
	recordType, host := splitClaimName(name)
	switch {
	case recordType == "":
	case r.hasTypedClaim(name): // The name is a host of its own.
		recordType, host = "", name
	case r.addresses[name] != nil && r.claims[host] == nil:
		recordType, host = "", ""
	}
	for _, record := range r.claims[name] {
		claims = append(claims, claim{record: record, owner: ownerIn(record), host: host, recordType: recordType})
	}
	return claims
}
