package events

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The codes of Test events, besides the empty one of an ordinary failure.
const (
	Panicked = "panicked"
	// CutShort tests were running when the suite was stopped.
	CutShort = "interrupted"
	// SuiteSetup is a BeforeSuite, after which no test runs.
	SuiteSetup = "setup"
)

// The codes of Suite events. Subject is the number of specs.
const (
	SuiteTimeout = "timeout"
	NoSpecs      = "no-specs"
	// Stopped is any other reason that Ginkgo gives for a suite's failure, which is then the Subject.
	Stopped = "stopped"
	// LostProcess is a parallel process that ended without a report.
	LostProcess = "lost-process"
)

// maxSpecs bounds the reasons that are kept until the summary.
const maxSpecs = 200

var ginkgoMarkers = []marker{
	{"Running Suite: ", func(p *Parser, s *statement, at int) bool { p.ginkgo.endSuite(p); return testsBegan(p, s, at) }},
	{"STEP: ", testsBegan},
	{"[FAILED]", parseReason}, {"[PANICKED]", parseReason}, {"[TIMEDOUT]", parseReason}, {"FAIL: ", parseReason}, {"Unexpected error:", parseReason},
	{"• Failure", parseOldSpec}, {"•! Panic", parseOldSpec}, {"Failure [", parseOldSpec},
	{"[FLAKEY TEST", func(p *Parser, _ *statement, _ int) bool { p.ginkgo.flaked = true; return true }},
	{"------------------------------", func(p *Parser, _ *statement, _ int) bool { p.ginkgo.endSpec(); return true }},
	{"Summarizing ", parseSummaryTitle},
	{"[FAIL] ", parseEntry}, {"[Fail] ", parseEntry}, {"[PANICKED!] ", parseEntry}, {"[Panic!] ", parseEntry},
	{"[Timeout...] ", parseEntry}, {"[INTERRUPTED] ", parseEntry}, {"[ABORTED] ", parseEntry},
	{" Specs in ", parseSpecCount},
	{"Ginkgo ran ", func(p *Parser, _ *statement, _ int) bool { p.launch.end(p); return false }},
	{"Suite Timeout Elapsed", parseSuiteTimeout},
	{" Passed | ", parseTotals},
	{"Unschedulable nodes", func(p *Parser, s *statement, at int) bool { p.ginkgo.wait = strings.Clone(s.Text[at:]); return false }},
	{"Test Suite Failed", suiteEnded}, {"failed to run ginkgo", suiteEnded},
	{"Ginkgo timed out waiting for all parallel procs", parseLostProcess},
}

// ginkgoState holds failed specs until the summary says which of them count, since a flaky one fails before it passes.
type ginkgoState struct {
	// spec is the failure that is being printed, and failed are the earlier ones.
	spec   *Event
	failed []Event
	flaked bool
	// began is whether a suite is running, summarized whether its summary has begun, and named whether that has named a failure.
	began, summarized, named bool
	// entries are the summary's, until the totals say how many count. specs is the number of all specs.
	entries []Event
	specs   string
	// wait is what the set-up last said that it is waiting for.
	wait string
	// names are those of failed, without decoration.
	names []string
}

func (g *ginkgoState) current(p *Parser, s *statement) *Event {
	if g.spec == nil {
		e := p.place(s, Event{Shape: Test, Outcome: Failed})
		g.spec = &e
	}
	return g.spec
}

func (g *ginkgoState) endSpec() {
	if g.spec != nil && !g.flaked && len(g.failed) < maxSpecs {
		g.failed = append(g.failed, *g.spec)
		g.names = append(g.names, bareName(g.spec.Subject))
	}
	g.spec, g.flaked = nil, false
}

// endSuite emits the failed specs of a log that has no summary.
func (g *ginkgoState) endSuite(p *Parser) {
	g.endSpec()
	g.emitEntries(p, len(g.entries))
	if !g.named {
		for _, spec := range g.failed {
			p.visit(spec)
		}
	}
	*g = ginkgoState{}
}

// failedNode is the part of a spec's name that may differ between its attempts.
var failedNode = regexp.MustCompile(`\[(?:It|(?:Just)?(?:Before|After)Each)\] `)

// emitEntries emits the summary's entries for the count specs that it lists most often. Ginkgo 1 lists every failed
// attempt, also that of a spec which then passed.
func (g *ginkgoState) emitEntries(p *Parser, count int) {
	p.flush()
	attempts, subjects := map[string]int{}, map[string]string{}
	for i, e := range g.entries {
		name := failedNode.ReplaceAllString(e.Subject, "")
		subjects[name] = cmp.Or(subjects[name], e.Subject)
		g.entries[i].Subject = subjects[name]
		attempts[subjects[name]]++
	}
	least := 0
	if counts := slices.Sorted(maps.Values(attempts)); 0 < count && count < len(counts) {
		least = counts[len(counts)-count]
	}
	for _, e := range g.entries {
		if attempts[e.Subject] >= least {
			p.visit(e)
		}
	}
	g.entries = nil
}

var totals = regexp.MustCompile(`(?:(SUCCESS)!|FAIL!(?: - (.*))?) -- (\d+) Passed \| (\d+) Failed`)

// parseTotals reads the line that ends a suite. Only Ginkgo's launcher prints another after it.
func parseTotals(p *Parser, s *statement, _ int) bool {
	m := totals.FindStringSubmatch(s.Text)
	if m == nil {
		return false
	}
	if m[1] == "" {
		failed, _ := strconv.Atoi(m[4])
		p.launch.hasTested = p.launch.hasTested || failed > 0
		p.ginkgo.emitEntries(p, failed)
		if m[2] != "" {
			p.emit(s, Event{Shape: Suite, Outcome: Failed, Code: Stopped, Subject: m[2]})
		}
		return false
	}
	specs := p.ginkgo.specs
	p.ginkgo = ginkgoState{}
	p.emit(s, Event{Shape: Stage, Outcome: Passed, Code: Tests})
	p.launch.hasTested = p.launch.hasTested || m[3] != "0"
	if m[3] == "0" && specs != "" {
		p.launch.addEmpty(p, s, specs)
	}
	return true
}

func testsBegan(p *Parser, s *statement, at int) bool {
	if !s.opens(at) {
		return false
	}
	p.ginkgo.began = true
	return began(p, s, Tests)
}

var (
	specHeader     = regexp.MustCompile(`^\[\w+\] \[[\d.]+ seconds\]`)
	systemdFailure = regexp.MustCompile(`^Failed (?:to (?:start|listen on|mount|activate)|unmounting) .*\.$`)
	stepName       = regexp.MustCompile(`[a-z]{4}: +$`)
	goTest         = regexp.MustCompile(`^FAIL: (\S+) \([\d.]+s\)`)
)

// parseReason reads the header of a failed spec, or the reason that follows it. Kubernetes' tests also log the
// reason when it arises, and Gomega starts one with "Unexpected error".
func parseReason(p *Parser, s *statement, at int) bool {
	label, reason := s.Text[at:], ""
	if end := strings.IndexAny(label, "]:"); label[0] != 'U' {
		label, reason = label[:end+1], strings.TrimSpace(label[end+1:])
	} else {
		reason = label
	}
	switch {
	case strings.HasSuffix(s.Text[:at], "--- ") && goTest.MatchString(s.Text[at:]):
		if !p.ginkgo.summarized && p.ginkgo.spec == nil && len(p.ginkgo.failed) == 0 { // Otherwise it is the function that runs the suite.
			p.hold(s, at-len("--- "), Event{Shape: Test, Outcome: Failed, Subject: group(goTest, s.Text[at:])})
		}
	case specHeader.MatchString(s.Text[at:]):
		parseSpecName(p, s, at)
	case label[0] != '[' && !s.opens(at) && !strings.HasSuffix(s.Text[:at], "INFO: ") || label == "[FAILED]" && systemdFailure.MatchString(reason):
		return false
	case !p.ginkgo.began && p.ginkgo.spec == nil && stepName.MatchString(s.Text[min(at, s.body):at]):
		return false // Other programs put the same labels after the name of a step.
	case label == "[TIMEDOUT]" && (p.ginkgo.summarized || p.ginkgo.spec == nil && strings.HasPrefix(reason, "[")):
		return parseEntry(p, s, at)
	case !strings.HasPrefix(reason, "in ["): // That only marks the failure's place in the timeline.
		spec, prefix := p.ginkgo.current(p, s), s.Text[:at]
		spec.Line, spec.Message, spec.More = s.Line, reason, nil
		if strings.HasPrefix(reason, "Error waiting for all pods to be running and ready") { // Only the set-up says so.
			spec.Code = SuiteSetup
		}
		p.block = func(s *statement) bool {
			if s.level != 0 || isRule(s.Text) || len(spec.More) >= maxMore || endsReason(s.Text) && !beforePanicValue(label, s.Text) {
				if strings.Contains(s.Text, "BeforeSuite] at: ") {
					spec.Code = SuiteSetup
				}
				return false
			}
			if line := trimLike(s.Text, prefix); strings.TrimSpace(line) != "" {
				spec.More = append(spec.More, Line{s.Number, line})
			}
			return true
		}
	}
	return true
}

// afterReason are the marks of a line that is no longer part of a reason.
var afterReason = []string{"] at: ", "Full Stack Trace", "<< Timeline", "STEP: ", " INFO: ", "[FAIL", "[FLAKEY", "Attempt #", "[Fail", "•", "Failure [", "Summarizing ", " Specs in ", "Test Suite "}

// beforePanicValue reports whether line is the place of a panic, whose value comes after it.
func beforePanicValue(label, line string) bool {
	return label == "[PANICKED]" && strings.Contains(line, "] at: ")
}

func endsReason(line string) bool { return firstOf(line, afterReason) >= 0 }

func codeOf(label string) string {
	switch {
	case strings.Contains(label, "BeforeSuite]"):
		return SuiteSetup
	case strings.Contains(label, "[PANICKED") || strings.Contains(label, "[Panic!]") || strings.Contains(label, "! Panic"):
		return Panicked
	case strings.Contains(label, "[INTERRUPTED]"):
		return CutShort
	}
	return ""
}

// parseSpecName reads the name from the line after a header of Ginkgo 2.
func parseSpecName(p *Parser, s *statement, at int) {
	spec := p.ginkgo.current(p, s)
	spec.Code = codeOf(s.Text)
	prefix, _, _ := strings.Cut(s.Text[:at], "•")
	named := false
	p.block = func(s *statement) bool {
		if named {
			return false
		}
		spec.Subject, named = strings.TrimSpace(trimLike(s.Text, prefix)), true
		return true
	}
}

var place = regexp.MustCompile(`^\S+\.go:\d+$`)

// parseOldSpec reads a failure of Ginkgo 1: the parts of the name, each with its place, a blank line and the reason.
func parseOldSpec(p *Parser, s *statement, at int) bool {
	if !strings.HasSuffix(strings.TrimSpace(s.Text), " seconds]") {
		return false
	}
	spec, prefix, inReason := p.ginkgo.current(p, s), s.Text[:at], false
	spec.Code, spec.Subject = codeOf(s.Text), ""
	p.block = func(s *statement) bool {
		switch line := strings.TrimSpace(trimLike(s.Text, prefix)); {
		case s.level != 0 || isRule(line) || len(spec.More) >= maxMore || inReason && place.MatchString(line) || len(spec.Subject) > 1000:
			return false
		case line == "":
			inReason = spec.Subject != ""
		case inReason && spec.Message == "":
			spec.Line, spec.Message = s.Line, line
		case inReason:
			spec.More = append(spec.More, Line{s.Number, line})
		case !place.MatchString(line):
			spec.Subject, spec.Message, spec.More = strings.TrimSpace(spec.Subject+" "+line), "", nil
			if strings.Contains(line, "BeforeSuite]") {
				spec.Code = SuiteSetup
			}
		}
		return true
	}
	return true
}

var summaryTitle = regexp.MustCompile(`^Summarizing \d+ Failure`)

func parseSummaryTitle(p *Parser, s *statement, at int) bool {
	if summaryTitle.MatchString(s.Text[at:]) {
		p.ginkgo.endSpec()
		p.ginkgo.summarized = true
		p.emit(s, Event{Shape: Suite, Outcome: Began})
	}
	return false
}

// parseEntry reads a line of the summary, and adds the reason that was printed earlier.
func parseEntry(p *Parser, s *statement, at int) bool {
	_, name, _ := strings.Cut(s.Text[at:], "] ")
	name = strings.TrimSpace(name)
	if name == "" || !s.opens(at) && !strings.Contains(s.Text[:at], "Failure") {
		return false
	}
	g := &p.ginkgo
	g.endSpec()
	g.summarized, g.named = true, true
	e := Event{Shape: Test, Outcome: Failed, Subject: name, Code: codeOf(s.Text[at:])}
	i := slices.Index(g.names, bareName(name))
	if i < 0 {
		i = slices.Index(g.names, "")
	}
	if i >= 0 {
		spec := g.failed[i]
		g.failed = slices.Delete(g.failed, i, i+1)
		g.names = slices.Delete(g.names, i, i+1)
		e.Message, e.More = spec.Message, append([]Line{spec.Line}, spec.More...)
	}
	if e.Code == SuiteSetup && g.wait != "" && timeout.MatchString(e.Message) {
		e.Message += ", with " + g.wait
	}
	if len(g.entries) >= maxSpecs {
		g.emitEntries(p, 0)
	}
	g.entries = append(g.entries, p.place(s, e))
	return true
}

// specDecoration is what a spec's name has in one place and lacks in another: the node that failed, and labels.
var specDecoration = regexp.MustCompile(`\s*\[[^\]]*\]\s*|\s+`)

func bareName(spec string) string { return specDecoration.ReplaceAllString(spec, "") }

var specCount = regexp.MustCompile(`Ran (\d+) of (\d+) Specs in `)

func parseSpecCount(p *Parser, s *statement, _ int) bool {
	// A BeforeSuite that fails runs no spec either.
	g := &p.ginkgo
	m := specCount.FindStringSubmatch(s.Text)
	if m != nil {
		g.specs = strings.Clone(m[2])
	}
	if m != nil && m[1] == "0" && !g.summarized && g.spec == nil && len(g.failed) == 0 {
		p.launch.addEmpty(p, s, m[2])
		return true
	}
	return false
}

func suiteEnded(p *Parser, s *statement, _ int) bool {
	p.ginkgo.endSuite(p)
	return !began(p, s, Main)
}

func parseLostProcess(p *Parser, s *statement, _ int) bool {
	p.emit(s, Event{Shape: Suite, Outcome: Failed, Code: LostProcess})
	return true
}

func parseSuiteTimeout(p *Parser, s *statement, at int) bool {
	if !strings.Contains(s.Text[:at], "FAIL! - ") {
		return false
	}
	p.emit(s, Event{Shape: Suite, Outcome: Failed, Code: SuiteTimeout})
	return true
}
