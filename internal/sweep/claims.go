package sweep

import (
	"regexp"
	"slices"
	"strings"
)

// external-dns claims a host's record with a TXT record at TYPE-HOST. Its older form is a TXT record at the host
// itself, which kops writes too, and external-dns 0.14 writes both. So one at a-b may be about b or about a-b.

var (
	claimOwner = regexp.MustCompile(`heritage=external-dns,external-dns/owner=([^,"]+)`)
	claimTypes = []string{"a", "aaaa", "cname", "dname", "mx", "naptr", "ns", "ptr", "srv", "txt"}
)

// A claim is one of external-dns' TXT records.
type claim struct {
	*Record
	// host is the name that is claimed, or "" if the zone does not show which one is meant.
	host string
	// recordType is one of claimTypes, or "" in the older form.
	recordType string
}

// covers reports whether the claim is about this address record of its host.
func (c claim) covers(record *Record) bool {
	if c.Set != record.Set {
		return false
	}
	isAlias := record.Alias != ""
	switch c.recordType {
	case "":
		return record.Type != "AAAA" || isAlias
	case "cname": // external-dns 0.14 counts an alias as a CNAME.
		return record.Type == "CNAME" || isAlias
	}
	return strings.EqualFold(c.recordType, record.Type)
}

// A registry is the claims and the address records of a zone, each under the name at which it lies.
type registry struct{ claims, addresses recordsByName }

func newRegistry(records []Record) registry {
	r := registry{claims: recordsByName{}, addresses: recordsByName{}}
	for i, record := range records {
		switch {
		case record.owner() != "":
			r.claims[record.Name] = append(r.claims[record.Name], &records[i])
		case record.Type == "A", record.Type == "AAAA", record.Type == "CNAME":
			r.addresses[record.Name] = append(r.addresses[record.Name], &records[i])
		}
	}
	return r
}

// owner returns the ID of the external-dns that wrote a claim, or "" for any other record.
func (r Record) owner() string {
	match := claimOwner.FindStringSubmatch(strings.Join(r.Values, ""))
	if r.Type != "TXT" || match == nil {
		return ""
	}
	return match[1]
}

// OwnerOf returns the ID under which external-dns has claimed the A record of name, or "". Like external-dns, it
// prefers the newer form.
func OwnerOf(name string, records []Record) string {
	claims := newRegistry(records).claims
	found := slices.Concat(claims["a-"+name], claims[name])
	if len(found) == 0 {
		return ""
	}
	return found[0].owner()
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
		claims = append(claims, claim{Record: record, host: host, recordType: recordType})
	}
	return claims
}
