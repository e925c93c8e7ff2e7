package diagnose

import (
	"cmp"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// addCauses adds a span's typed causes. Call it after scanning the span's text, whose matching lines are better evidence.
func (s *scanner) addCauses(span step.Span) {
	for _, cause := range span.Causes {
		// A later release may store a rule that this one lacks.
		i := slices.IndexFunc(rules, func(r rule) bool { return cmp.Or(r.typedAs, failure.Rule(r.id)) == cause.Rule })
		if i < 0 {
			continue
		}
		if group := s.add(match{rule: i, key: cause.Key, item: cause.Subject, name: cause.Detail}); group != nil && len(group.evidence) == 0 {
			group.evidence = []string{quote(firstLine(span.Detail), 0)}
		}
	}
}
