package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// testFindings explains a failed Test, which is spans[i], from that call's own results.
func (r *run) testFindings(ctx context.Context, spans []step.Span, i int) []Finding {
	verb, later := spans[i], spans[i+1:]
	s, failed := newScanner(step.FileName), 0
	if verb.Tests != nil {
		failed = len(verb.Tests.Failures)
		if len(verb.Tests.Reports) == 1 {
			s.file = verb.Tests.Reports[0]
		}
		for _, test := range verb.Tests.Failures {
			s.failedTest(test.Name, test.Reason(), test.Message)
		}
	} else if !slices.ContainsFunc(later, isTest) && !slices.ContainsFunc(spans, hasResults) {
		// The JUnit files belong to no other call.
		_, failed = r.junit(ctx, s, false) // If a file cannot be read, the verb's error is used.
	}
	text := verb.Detail
	s.file = step.FileName
	if failed > 0 {
		// Ginkgo's own summary, among the output that the error quotes, would name each test a second time.
		text = strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, " ") }), "\n")
	}
	s.addError(verb, text)
	if failed > 0 {
		s.dropGeneric()
	}
	findings := clusterBroke(later)
	broke := slices.Clone(findings)
	for _, f := range s.verbFindings(verb) {
		if !slices.ContainsFunc(broke, func(known Finding) bool { return known.Rule == f.Rule }) {
			findings = append(findings, f)
		}
	}
	if slices.ContainsFunc(later, isTest) {
		return findings // The dump is of a later call.
	}
	// The state of the cluster afterwards may be related to the failure but does not prove it, so it is listed last.
	for _, name := range []string{"diagnostics/conditions.txt", "diagnostics/certificate-requests.txt", "diagnostics/apiservices.txt"} {
		state := newScanner(name)
		r.warn(name, scanFile(ctx, r.artifacts, name, state))
		for _, f := range state.known() {
			if !slices.ContainsFunc(findings, func(known Finding) bool { return known.Rule == f.Rule }) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// known ends a scan, and returns the findings that a rule explains.
func (s *scanner) known() []Finding {
	return s.diagnosis(slices.DeleteFunc(s.ranked(byPriority), func(g *group) bool { return g.rule.generic })).Findings
}

func isTest(span step.Span) bool { return span.Title() == step.TestVerb }

func hasResults(span step.Span) bool { return span.Tests != nil }

// failedTest takes a test with the line that stands for its failure, and scans the whole message for a cause.
func (s *scanner) failedTest(name, reason, message string) {
	e := events.Event{Shape: events.Test, Outcome: events.Failed, Subject: name, Message: reason, Line: events.Line{Text: "[FAIL] " + name}, More: []events.Line{{Text: reason}}}
	if strings.Contains(name, "BeforeSuite") {
		e.Code = events.SuiteSetup
	}
	s.now.order++
	for line := range strings.Lines(logs.Plain(message)) {
		for _, m := range inReason(matchPatterns(nil, 0, line)) {
			s.add(m, events.Event{Shape: events.Test, Outcome: events.Failed, Line: events.Line{Text: line}}, s.now, &s.open)
		}
	}
	if m, ok := judgeTest(e); ok {
		s.add(m, e, s.now, &s.open)
	}
}

// clusterBroke explains a gate that failed after the tests. later starts with the steps of Test.
func clusterBroke(later []step.Span) []Finding {
	for _, span := range later {
		if len(span.Path) == 1 {
			break
		}
		if span.Name() != testresults.RecheckStep || span.Result != step.Failed {
			continue
		}
		s := newScanner(step.FileName)
		s.addError(span, span.Detail)
		findings := s.known()
		if len(findings) == 0 {
			gate := quote(span.Detail, 0)
			findings = []Finding{{Rule: "cluster-broke", Blame: Cluster, Summary: "The failing gate says: " + gate, Evidence: []string{gate}}}
		}
		top := &findings[0]
		top.Summary = "The cluster was broken when the tests ended. " + top.Summary
		top.Next = strings.TrimSpace(top.Next + " The failed tests are probably a symptom of this.")
		return findings
	}
	return nil
}

// stoppedIn adds to the finding of a time limit or a signal the verb, and the tests, that it stopped.
func stoppedIn(verb step.Span, f Finding) Finding {
	f.Summary += fmt.Sprintf(" %s had been running for %s", verb.Name(), step.Round(verb.Duration()))
	if verb.Tests == nil {
		f.Summary += "."
		return f
	}
	running := slices.SortedStableFunc(slices.Values(verb.Tests.Running), func(a, b testresults.Test) int { return cmp.Compare(b.Seconds, a.Seconds) })
	var names []string
	for _, test := range running {
		f.Subjects = append(f.Subjects, test.Name)
		names = append(names, quote(test.Timed(), 0))
	}
	if len(names) > 0 {
		f.Summary += ", and was in: " + strings.Join(wording.First(names, 3), "; ")
	}
	f.Summary += "."
	if f.Rule == "deadline" {
		f.Blame = Test
		f.Next = "See in the tester's output where it was waiting. If the tests were making progress, raise the limit or run more of them at once."
	}
	return f
}
