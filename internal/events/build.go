package events

import (
	"regexp"
	"strings"
)

var buildMarkers = []marker{
	{".go:", parseCompiler}, {"go: ", parseGoCommand}, {"go get: ", parseGoCommand}, {"go install: ", parseGoCommand}, {": *** ", parseMake}, {"] Error ", skipIgnored},
}

// compilerError has a column, which the places in logs, tests and stacks lack.
var compilerError = regexp.MustCompile(`^\S+\.go:\d+:\d+: `)

func parseCompiler(p *Parser, s *statement, at int) bool {
	if s.level != 0 || !strings.HasPrefix(strings.TrimLeft(s.Text[at+len(".go:"):], "0123456789"), ":") {
		return false
	}
	_, start := s.wordBefore(at)
	where := compilerError.FindString(s.Text[start:])
	if where != "" {
		p.hold(s, start, Event{Shape: Compiler, Outcome: Failed, Subject: strings.TrimSuffix(where, ": "), Message: s.Text[start+len(where):]})
	}
	return where != ""
}

var goProgress = regexp.MustCompile(`^(?:downloading|finding|extracting|found|added|upgraded|downgraded|removed|creating|to add|warning|trying|switching|converting|writing)\b`)

func parseGoCommand(p *Parser, s *statement, at int) bool {
	_, message, _ := strings.Cut(s.Text[at:], ": ")
	if s.level != 0 || !s.starts(at) || strings.HasPrefix(message, "command not found") || strings.HasPrefix(message, "not found") {
		return false
	}
	if !goProgress.MatchString(message) {
		p.hold(s, at, Event{Shape: Compiler, Outcome: Failed, Program: "go", Message: message})
	}
	return true
}

func skipIgnored(_ *Parser, s *statement, _ int) bool { return strings.HasSuffix(s.Text, "(ignored)") }

var makeError = regexp.MustCompile(`make(?:\[\d+\])?: \*\*\* (?:\[(?:[^\]]*: )?([^\]]+)\] (?:Error (\d+))?)?(.*)`)

// parseMake gives the target as Subject and its exit status as Code. Without those, make itself has failed. If the
// recipe printed no error of a known shape, Message is its last line.
func parseMake(p *Parser, s *statement, _ int) bool {
	m := makeError.FindStringSubmatch(s.Text)
	if m == nil || strings.HasPrefix(m[3], "Waiting for unfinished") {
		return m != nil
	}
	e := Event{Shape: Make, Outcome: Failed, Program: "make", Subject: m[1], Code: m[2], Message: strings.TrimSuffix(strings.TrimSpace(m[3]), "  Stop.")}
	if e.Message == "" && p.pending == nil {
		e.Message = strings.TrimSpace(trimLike(p.lastText, s.Text[:strings.Index(s.Text, m[0])]))
	}
	p.emit(s, e)
	return true
}
