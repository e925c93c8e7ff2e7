package events

import (
	"regexp"
	"strings"
)

// The codes of Validation events. kops prints the same messages in its table and during a rolling update.
const (
	// NoAPI is the error that kops prints in place of a table.
	NoAPI        = "api"
	DNSRecord    = "dns"
	GroupShort   = "group"
	PodMissing   = "missing-pod"
	Unhealthy    = "component"
	NotJoined    = "machine"
	NodeNotReady = "node"
	PodNotReady  = "pod"
	// otherRow is a row of the table with a message of no known form.
	otherRow = "row"
)

var validationMarkers = []marker{
	{"INSTANCE GROUPS", validationRound},
	{"VALIDATION ERRORS", validationTable},
	{"did not pass validation", validationRound},
	{"unexpected error during validation: ", parseNoAPI},
	{"Cluster did not validate, will retry", parseNoAPI},
	{"Cluster did not validate within deadline", parseNoAPI},
	{"Cluster validated", validated},
	{"cluster passed validation", validated},
	{" Kubernetes deployment has not updated the ", parsePlaceholder},
	{`InstanceGroup "`, row(GroupShort, " did not have enough nodes", " is missing from the cloud")},
	{`machine "`, row(NotJoined, " has not yet joined")},
	{`node "`, parseNodeRow},
	{`master "`, parseNodeRow},
	{`component "`, row(Unhealthy, " is unhealthy")},
	{`-critical pod "`, row(PodNotReady, " is ")},
	{`-system pod "`, row(PodNotReady, " is ")},
}

func validationRound(p *Parser, s *statement, _ int) bool {
	p.emit(s, Event{Shape: Validation, Outcome: Began})
	return false
}

func validated(p *Parser, s *statement, _ int) bool {
	p.emit(s, Event{Shape: Validation, Outcome: Passed})
	return false
}

// tableRow has a kind, a name and a message, with a tab or several spaces after the kind.
var tableRow = regexp.MustCompile(`^\s*([A-Za-z]+)(?:\t| \s)\s*(\S+)\s+(\S.*)`)

// validationTable reads the rows that no marker has explained, up to the blank line that ends the table.
func validationTable(p *Parser, s *statement, at int) bool {
	prefix := s.Text[:at]
	if strings.TrimSpace(s.Text[at:]) == "VALIDATION ERRORS" {
		p.block = func(s *statement) bool {
			m := tableRow.FindStringSubmatch(trimLike(s.Text, prefix))
			if m == nil || s.level != 0 {
				return false
			}
			p.parseMarkers(s)
			if !s.parsed && m[1] != "KIND" {
				p.emit(s, Event{Shape: Validation, Outcome: Retrying, Code: otherRow, Subject: m[1] + " " + m[2], Message: m[3]})
			}
			return true
		}
	}
	return validationRound(p, s, at)
}

// rowEnd is the end of a row's message: the end of the line, the comma of a rolling update, or in lines that were
// joined, the next row.
var rowEnd = regexp.MustCompile(`, |[."]*\s*$|\s+(?:Pod|Node|Machine|InstanceGroup|ComponentStatus|Validation)\s`)

// row returns the parser of a message that names its subject in quotes, and goes on with one of predicates.
func row(code string, predicates ...string) func(*Parser, *statement, int) bool {
	return func(p *Parser, s *statement, at int) bool {
		subject, rest := quoted(s.Text[at:])
		for _, predicate := range predicates {
			if !strings.HasPrefix(rest, predicate) {
				continue
			}
			e := Event{Shape: Validation, Outcome: Retrying, Code: code, Subject: subject}
			if code == GroupShort || code == PodMissing || code == PodNotReady {
				rest = rest[:min(len(rest), 100)]
				e.Message = strings.TrimSpace(rest[:rowEnd.FindStringIndex(rest)[0]])
			}
			s.parsed = true
			p.emit(s, e)
			break
		}
		return false
	}
}

var missingPod, nodeNotReady = row(PodMissing, " is missing "), row(NodeNotReady, " of role ", " is not ready")

func parseNodeRow(p *Parser, s *statement, at int) bool {
	return missingPod(p, s, at) || nodeNotReady(p, s, at)
}

func parseNoAPI(p *Parser, s *statement, at int) bool {
	_, reason, _ := strings.Cut(s.Text[at:], ": ")
	validationRound(p, s, at)
	p.hold(s, at, Event{Shape: Validation, Outcome: Retrying, Code: NoAPI, Subject: "the API", Message: reason})
	return true
}

// parsePlaceholder gives the add-on that should write the record as Subject, and the placeholder as Message.
func parsePlaceholder(p *Parser, s *statement, at int) bool {
	addon, _ := s.wordBefore(at)
	_, rest, _ := strings.Cut(s.Text[at:min(len(s.Text), at+1000)], "kops creates: ")
	address := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789abcdef.:"))]
	s.parsed = true
	p.emit(s, Event{Shape: Validation, Outcome: Retrying, Code: DNSRecord, Subject: addon, Message: strings.TrimRight(address, ".")})
	return false
}
