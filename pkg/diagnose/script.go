package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// quotedWords is how many of a script's last lines its finding quotes.
const quotedWords = 3

// scriptFindings explains a script that has failed by itself. Its error is a headline, and then the end of its own output.
func scriptFindings(verb step.Span) []Finding {
	headline, output, _ := strings.Cut(verb.Detail, "\n")
	s := newScanner(step.FileName)
	s.isJob = true
	s.text(output)
	ranked := slices.DeleteFunc(s.ranked(byRank), func(g *group) bool { return g.rank >= passing })
	// The script's own word on why it gave up is better than any error before it.
	slices.SortStableFunc(ranked, func(a, b *group) int { return cmp.Compare(gaveUpFirst(a), gaveUpFirst(b)) })
	if len(ranked) > 0 {
		return s.diagnosis(ranked).Findings
	}
	f := Finding{Rule: scriptGaveUp.id, Blame: scriptGaveUp.blame, Evidence: []string{}, Next: "The job's log has all of its output."}
	switch {
	case strings.Contains(headline, "could not be started"):
		f.Blame, f.Next = Harness, "Check the script's path, and that it may be executed."
	case strings.Contains(headline, "ended with signal"):
		f.Blame, f.Next = programKilled.blame, programKilled.next
	}
	for line := range strings.Lines(output) {
		if !shell.IsTrace(line) {
			f.Evidence = append(f.Evidence, quote(line, 0))
		}
	}
	f.Evidence = f.Evidence[max(0, len(f.Evidence)-quotedWords):]
	f.Summary = "The" + strings.TrimPrefix(quote(headline, 0), "the")
	if len(f.Evidence) > 0 {
		f.Summary += `, after "` + shorten(f.Evidence[len(f.Evidence)-1]) + `"`
	}
	f.Summary += "."
	return []Finding{f}
}

func gaveUpFirst(g *group) int {
	if g.rule == scriptGaveUp {
		return 0
	}
	return 1
}

func isScriptsOwn(cause failure.Cause) bool { return cause.Rule == failure.ScriptFailed }

// withScriptInPlace orders the findings of a script and its calls. The script's exit status is the run's, so the
// calls of one that has passed have no findings.
func withScriptInPlace(findings []Finding, spans []step.Span) []Finding {
	for _, script := range spans {
		if script.Title() == step.ScriptVerb && script.Result == step.Passed {
			findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Started.After(script.Start) && f.Started.Before(script.End) })
		}
	}
	i := slices.IndexFunc(spans, func(span step.Span) bool { return span.Title() == step.ScriptVerb && span.Result == step.Failed })
	if i < 0 {
		return findings
	}
	isOfCall := func(f Finding) bool {
		return f.Verb == step.ScriptVerb && slices.ContainsFunc(findings, func(other Finding) bool { return other.Verb != f.Verb && other.Summary == f.Summary })
	}
	ordered := slices.DeleteFunc(slices.Clone(findings), isOfCall)
	slices.SortStableFunc(ordered, func(a, b Finding) int { return cmp.Compare(partOf(a, spans[i], spans), partOf(b, spans[i], spans)) })
	return ordered
}

// A part is that of a finding in a script's failure. The likeliest cause is the lowest.
type part int

const (
	lastCall part = iota
	scriptsWords
	// earlierCall is one that the script went on from. It may have kept the failure for its exit status.
	earlierCall
	silentScript
	cleanUp
)

func partOf(f Finding, script step.Span, spans []step.Span) part {
	wentOn := slices.ContainsFunc(spans, func(span step.Span) bool {
		return (span.Title() == step.UpVerb || span.Title() == step.TestVerb) && span.Start.After(f.Started)
	})
	switch {
	case f.Verb == step.ScriptVerb && f.Rule == scriptGaveUp.id && len(f.Evidence) == 0:
		return silentScript
	case f.Verb == step.ScriptVerb:
		return scriptsWords
	case f.Verb == step.DownVerb && (wentOn || f.Started.After(script.End)):
		return cleanUp
	case wentOn:
		return earlierCall
	}
	return lastCall
}
