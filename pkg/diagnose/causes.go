package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// typedRule returns the rule of a typed cause, or nil for one that a later release has stored. Among the rules of one
// ID, it is the first that has patterns, or else the first.
func typedRule(id failure.Rule) *rule {
	var first *rule
	for _, r := range rules {
		if cmp.Or(r.typedAs, failure.Rule(r.id)) != id {
			continue
		}
		if len(r.patterns) > 0 {
			return r
		}
		first = cmp.Or(first, r)
	}
	return first
}

// dropGeneric drops the findings that only quote an error, once the error is explained.
func (s *scanner) dropGeneric() {
	maps.DeleteFunc(s.open.byKey, func(key groupKey, _ *group) bool { return slices.Contains(genericRules, key.rule) })
}

// keepRepeatedErrors takes an error that a program logged again and again, until it was stopped, for a retry.
func (s *scanner) keepRepeatedErrors() {
	for key, g := range s.open.byKey {
		if g.rule == unknownError && g.seen.count > 2 {
			delete(s.open.byKey, key)
			g.rule, g.rank, g.retried = errorRepeats, suspect, true
			s.open.put(g)
		}
	}
}

// addError scans the error of a span, and adds its typed causes.
func (s *scanner) addError(span step.Span, text string) {
	s.text("Error: " + text)
	for _, cause := range span.Causes {
		r := typedRule(cause.Rule)
		if r == nil {
			continue
		}
		if cause.Rule == failure.Deadline || cause.Rule == failure.Aborted {
			s.keepRepeatedErrors()
		}
		s.dropGeneric()
		g := s.open.add(match{rule: r, key: cause.Key, item: cause.Subject, name: cause.Detail}, events.Event{Outcome: events.Failed}, moment{order: s.now.order})
		if g != nil && len(g.evidence) == 0 { // A line that matched is better evidence.
			g.addLine(quote(firstLine(span.Detail), 0), Source{File: step.FileName})
		}
	}
}
