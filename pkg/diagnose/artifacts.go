package diagnose

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// diagnose goes by this deployer's trace, if the run has one.
func (r *run) diagnose(ctx context.Context) (d Diagnosis, err error) {
	var file step.File
	err = runfiles.ParseUpTo(maxParsed, r.artifacts, step.FileName, func(data []byte) error { return json.Unmarshal(data, &file) })
	if err == nil {
		err = file.Check()
	}
	hasTrace := r.warn(step.FileName, err)
	if hasTrace {
		d, err = Diagnosis{Findings: r.traceFindings(ctx, file.Spans)}, nil
	}
	// A job's script can fail although each of the deployer's verbs passed.
	if !hasTrace || len(d.Findings) == 0 && r.isJob {
		d, err = r.fromLog(ctx)
		if hasTrace {
			err = nil
		}
	}
	d.Warnings = r.warnings
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return d, err
}

func (r *run) traceFindings(ctx context.Context, spans []step.Span) []Finding {
	all := []Finding{}
	for i, span := range spans {
		if len(span.Path) > 1 || span.Result != step.Failed && span.Result != step.Running {
			continue
		}
		findings := r.verbFindings(ctx, spans, i)
		r.locate(ctx, findings)
		// The dump is of the last call that needed one.
		if !slices.ContainsFunc(spans[i+1:], func(later step.Span) bool { return later.Title() == span.Title() }) {
			findings = r.withRootCause(ctx, findings, span.Start)
		}
		if isTest(span) && span.Result == step.Failed {
			findings = r.withTimeline(ctx, findings, span)
		}
		for _, finding := range findings {
			if finding.Rule == "deadline" || finding.Rule == "aborted" {
				finding = stoppedIn(span, finding)
			}
			finding.Verb, finding.Started = span.Name(), span.Start
			all = append(all, finding)
		}
	}
	return withScriptInPlace(latestCallFirst(all), spans)
}

// latestCallFirst keeps the verbs in the order in which they first failed. Of one verb's calls, it puts the latest first.
func latestCallFirst(findings []Finding) []Finding {
	firstOf := map[string]int{}
	for i, f := range slices.Backward(findings) {
		firstOf[f.Verb] = i
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(firstOf[a.Verb], firstOf[b.Verb]), b.Started.Compare(a.Started))
	})
	return findings
}

// verbFindings uses the verb's own error, which holds nothing that cleared. The verb is spans[i].
func (r *run) verbFindings(ctx context.Context, spans []step.Span, i int) []Finding {
	verb, s := spans[i], newScanner(step.FileName)
	switch {
	case verb.Result == step.Running:
		s.open.add(match{rule: killed, key: verb.Name()}, events.Event{}, moment{})
	case slices.ContainsFunc(verb.Causes, isScriptsOwn):
		return scriptFindings(verb)
	case verb.Name() == step.TestVerb:
		return r.testFindings(ctx, spans, i)
	default:
		s.addError(verb, verb.Detail)
	}
	return s.verbFindings(verb)
}

// verbFindings ends the scan of a verb's error. There is at least one finding.
func (s *scanner) verbFindings(verb step.Span) []Finding {
	ranked := s.ranked(byPriority)
	if len(ranked) > 0 && (ranked[0].rank < limit || !ranked[0].rule.generic) {
		findings := s.diagnosis(ranked).Findings
		findings[0].Summary = strings.Replace(findings[0].Summary, unnamed+" failed: ", verb.Name()+" failed: ", 1)
		return findings
	}
	// A command failed with no error message, so its last output has to do.
	lines := strings.Split(strings.TrimSpace(verb.Detail), "\n")
	text := shorten(lines[0])
	if last := strings.TrimSpace(lines[len(lines)-1]); len(lines) > 1 && !strings.HasPrefix(last, "$ ") {
		text += ": " + shorten(last)
	}
	return []Finding{{Rule: unknownFailure.id, Blame: Unknown, Summary: verb.Name() + " failed: " + text + ".", Evidence: []string{}}}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
