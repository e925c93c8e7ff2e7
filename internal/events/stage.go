package events

import (
	"regexp"
	"strings"
)

// The codes of Stage events.
const (
	// Creation starts with kops create cluster, after any clean-up of an earlier cluster. It passes when the cluster is ready.
	Creation = "creation"
	// Main is any other work that is neither tests nor teardown.
	Main  = "main"
	Tests = "tests"
	// Dump collects a cluster's logs, and Teardown deletes the cluster.
	Dump     = "dump"
	Teardown = "teardown"
	// Exit follows the job's command. It passes if that exited 0.
	Exit = "exit"
	// Boot is the start of Program on a machine.
	Boot = "boot"
)

var stageMarkers = []marker{
	{"Your cluster ", parseReady},
	{"cluster reported as up", passed(Creation)},
	{"starting the second try in ", passed(Creation)},
	{"Test Suite Passed", func(p *Parser, s *statement, at int) bool { p.ginkgo = ginkgoState{}; return passed(Tests)(p, s, at) }},
	{"Finished: SUCCESS", passed(Exit)}, // Jenkins ends a job so.
	{`Deleted cluster: "`, passed(Teardown)},
	{"starting to dump ", dumpBegan}, {"dumping node ", dumpBegan}, {"could not dump node", dumpBegan},
	// klog names the file that logs, which is that of package step.
	{" log.go:", parseVerb},
}

func began(p *Parser, s *statement, stage string) bool {
	p.emit(s, Event{Shape: Stage, Outcome: Began, Code: stage})
	return true
}

func dumpBegan(p *Parser, s *statement, _ int) bool { return !began(p, s, Dump) }

func passed(stage string) func(*Parser, *statement, int) bool {
	return func(p *Parser, s *statement, _ int) bool {
		p.emit(s, Event{Shape: Stage, Outcome: Passed, Code: stage})
		return false
	}
}

func parseReady(p *Parser, s *statement, at int) bool {
	_, rest, _ := strings.Cut(s.Text[at+len("Your cluster "):], " ")
	return strings.HasPrefix(rest, "is ready") && passed(Creation)(p, s, at)
}

var verbLine = regexp.MustCompile(`^([A-Z][A-Za-z]+): (started|passed in|failed in|stopped in|went on after)`)

// parseVerb reads this deployer's lines for a verb. Subject is the verb, and Code the ID of the process.
func parseVerb(p *Parser, s *statement, at int) bool {
	if name, _, _ := strings.Cut(s.Text[s.body:], ": "); at > s.body || strings.Contains(name, " ") {
		return false
	}
	m := verbLine.FindStringSubmatch(s.Text[s.body:])
	if m == nil {
		return false
	}
	e := Event{Shape: Verb, Outcome: Failed, Subject: m[1]}
	e.Code, _ = s.wordBefore(at)
	switch m[2] {
	case "started":
		e.Outcome = Began
	case "passed in", "went on after":
		e.Outcome = Passed
	}
	p.emit(s, e)
	return true
}

// inConclusion reads the deployer's finding: the summary as Message, and the indented lines after it as More. It gets
// whole lines, since a finding quotes other programs' statements.
func (p *Parser) inConclusion(s *statement) bool {
	if p.pending != nil && p.pending.Shape == Conclusion && p.pending.claims(s) {
		return true
	}
	at := strings.Index(s.Text, "Cause: ")
	if at < 0 || !s.starts(at) {
		return false
	}
	p.block = nil
	e := p.hold(s, at, Event{Shape: Conclusion, Message: s.Text[at+len("Cause: "):]})
	e.open = conclusionLine.MatchString
	return true
}

var conclusionLine = regexp.MustCompile(`^\s*(?:(?:At fault|Rule|Next|Where|Led to): |\|)`)
