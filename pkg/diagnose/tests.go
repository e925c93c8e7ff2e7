package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/parse/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
)

// testFindings explains a failed Test, which is spans[i], from that call's own results.
func testFindings(ctx context.Context, dir string, spans []step.Span, i int) []Finding {
	verb, later := spans[i], spans[i+1:]
	s, failed := &scanner{}, 0
	if verb.Tests != nil {
		failed = len(verb.Tests.Failures)
		for _, test := range verb.Tests.Failures {
			s.failedTest(test.Name, test.Reason(), test.Message)
		}
	} else if !slices.ContainsFunc(later, isTest) && !slices.ContainsFunc(spans, hasResults) {
		// The JUnit files belong to no other call.
		failed, _ = s.junit(ctx, dir, false) // If a file cannot be read, the verb's error is used.
	}
	if failed == 0 {
		s.text(verb.Detail)
	} else {
		// Ginkgo's own summary, among the output that the error quotes, would name each test a second time.
		for line := range strings.Lines(verb.Detail) {
			if !strings.HasPrefix(line, " ") {
				s.text(line)
			}
		}
	}
	s.addCauses(verb)
	findings := slices.Concat(clusterBroke(later), orFirstError(s, verb.Detail))
	if slices.ContainsFunc(later, isTest) {
		return findings // The dump is of a later call.
	}
	// The state of the cluster afterwards may be related to the failure but does not prove it, so it is listed last.
	state := &scanner{}
	for _, name := range []string{"conditions.txt", "certificate-requests.txt", "apiservices.txt"} {
		_ = state.file(ctx, filepath.Join(dir, "diagnostics", name)) // The dump may have missed it.
	}
	state.firstError = ""
	for _, f := range state.diagnosis().Findings {
		if !slices.ContainsFunc(findings, func(known Finding) bool { return known.Rule == f.Rule }) {
			findings = append(findings, f)
		}
	}
	return findings
}

func isTest(span step.Span) bool { return span.Title() == step.TestVerb }

func hasResults(span step.Span) bool { return span.Tests != nil }

// failedTest takes a test with the line that stands for its failure, and scans the whole message for a cause.
func (s *scanner) failedTest(name, reason, message string) {
	s.text("[FAIL] " + quote(name, 0) + "\n  " + reason)
	s.text(strings.ReplaceAll(message, "[FAIL] ", ""))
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
		s := &scanner{}
		s.text(span.Detail)
		s.addCauses(span)
		s.firstError = ""
		findings := s.diagnosis().Findings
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
		f.Subjects, names = append(f.Subjects, test.Name), append(names, quote(test.Timed(), 0))
	}
	if len(names) > 0 {
		f.Summary += ", and was in: " + strings.Join(textlist.First(names, 3), "; ")
	}
	if f.Summary += "."; f.Rule == "deadline" {
		f.Blame, f.Next = Test, "See in the tester's output where it was waiting. If the tests were making progress, raise the limit or run more of them at once."
	}
	return f
}
