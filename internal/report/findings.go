package report

import (
	"fmt"
	"os"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

type pageFinding struct {
	diagnose.Finding
	// In is the verb, and which call of it.
	In     string
	Quotes []quote
	Chain  []quote
}

// A quote is a line of evidence or an effect, with its place among the artifacts if that is known.
type quote struct {
	Text    string
	Link    *link
	Excerpt []excerptLine
	// Open is whether the page shows the excerpt without a click.
	Open bool
}

// masked returns a copy of a finding without secrets. The tester's own files, which findings quote, have not been redacted.
func (r *Report) masked(f diagnose.Finding) diagnose.Finding {
	f.Summary = r.redactor.String(f.Summary)
	f.Next = r.redactor.String(f.Next)
	f.Evidence = slices.Clone(f.Evidence)
	f.Subjects = slices.Clone(f.Subjects)
	f.Effects = slices.Clone(f.Effects)
	for _, texts := range [][]string{f.Evidence, f.Subjects} {
		for i := range texts {
			texts[i] = r.redactor.String(texts[i])
		}
	}
	for i := range f.Effects {
		f.Effects[i].Summary = r.redactor.String(f.Effects[i].Summary)
	}
	return f
}

func (r *Report) pageFindings(spans []step.Span) ([]pageFinding, error) {
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return nil, fmt.Errorf("opening the artifacts: %w", err)
	}
	defer root.Close()
	e, calls := &excerpter{root: root, redactor: r.redactor}, testCalls(spans)
	var findings []pageFinding
	for _, f := range r.findings {
		findings = append(findings, e.finding(f, f.Verb+callNumber(calls, f.Started)))
	}
	if len(findings) > 0 {
		if i := slices.IndexFunc(findings[0].Quotes, func(q quote) bool { return q.Excerpt != nil }); i >= 0 {
			findings[0].Quotes[i].Open = true
		}
	}
	return findings, nil
}

func (e *excerpter) finding(f diagnose.Finding, in string) pageFinding {
	p := pageFinding{Finding: f, In: in}
	for i, line := range f.Evidence {
		var source diagnose.Source
		if i < len(f.Sources) {
			source = f.Sources[i]
		}
		p.Quotes = append(p.Quotes, e.quote(line, source))
	}
	for _, effect := range f.Effects {
		p.Chain = append(p.Chain, e.quote(effect.Summary, effect.Source))
	}
	return p
}

func (e *excerpter) quote(text string, source diagnose.Source) quote {
	if !e.has(source) {
		return quote{Text: text}
	}
	to := linkTo(source.File)
	if source.Line > 0 {
		to.Name += fmt.Sprintf(":%d", source.Line)
	}
	return quote{Text: text, Link: &to, Excerpt: e.around(source)}
}
