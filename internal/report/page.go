package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

const (
	pageFile = "report.html"
	// maxLinks keeps the page small for a cluster with thousands of machines.
	maxLinks = 100
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("").Funcs(template.FuncMap{"text": text, "attribute": attribute}).Parse(pageSource))

// text escapes a string so that it stays text even if it is unescaped once
// more, as Spyglass's html lens does: no tag can start with "<<".
func text(s string) template.HTML {
	return template.HTML(strings.ReplaceAll(template.HTMLEscapeString(s), "&lt;", "&lt;<wbr>"))
}

// attribute is text for an attribute's value, which can hold no tag. It replaces what could end the value after that unescaping.
func attribute(s string) string {
	return strings.NewReplacer(`"`, "”", "<", "‹", "&", "＆").Replace(s)
}

type page struct {
	Verdict string
	// OnlyCalls is set if a script made the calls, and its own result is unknown.
	OnlyCalls    bool
	Took         time.Duration
	Metadata     map[string]string
	Findings     []pageFinding
	MoreFindings bool
	Calls        []pageCall
	Chart        chart
	Bars         []bar
	Versions     []version
	Sweeps       []namedSweep
	Links        []link
}

type pageCall struct {
	*testresults.Summary
	Title string
	Links []link
}

type bar struct {
	step.Span
	Depth       int
	Left, Width string
	Took        time.Duration
}

type version struct{ Name, Version, Source, BaseURL, Warning string }

type namedSweep struct {
	Title string
	sweep.Report
}

type link struct{ Name, URL string }

func linkTo(name string) link {
	return link{name, "./" + strings.ReplaceAll((&url.URL{Path: name}).EscapedPath(), "&", "%26")}
}

func (r *Report) writePage(spans []step.Span, metadata map[string]string) error {
	findings, err := r.pageFindings(spans)
	if err != nil {
		return err
	}
	p := page{Verdict: "Passed", Metadata: metadata, Findings: findings, MoreFindings: r.moreFindings, Sweeps: r.sweeps(), Links: r.links()}
	if len(findings) > 0 {
		p.Verdict = "Failed"
	}
	hasScript := slices.ContainsFunc(spans, func(span step.Span) bool { return span.Title() == step.ScriptVerb })
	p.OnlyCalls = len(findings) == 0 && !hasScript && (len(r.earlier.Spans) > 0 || r.env.Get(script.Variable) != "")
	calls := testCalls(spans)
	history, _ := timeline.Read(os.DirFS(r.dir)) // The diagnosis warns of a file that is damaged.
	p.Chart = r.chart(history, calls)
	for _, span := range calls {
		call := pageCall{Summary: new(history.Annotate(*span.Tests)), Title: "Tests" + callNumber(calls, span.Start)}
		for _, name := range span.Tests.Reports[:min(len(span.Tests.Reports), maxLinks)] {
			call.Links = append(call.Links, linkTo(name))
		}
		p.Calls = append(p.Calls, call)
	}
	p.Bars, p.Took = stepBars(spans)
	for _, v := range [][2]string{
		{"kops", "kops"}, {"Kubernetes", "kubernetes"}, {"New kops", "upgrade-kops"}, {"New Kubernetes", "upgrade-kubernetes"},
		{"Test package", "test-package"}, {"Deployer", "deployer"},
	} {
		if key := v[1] + "-version"; metadata[key] != "" {
			p.Versions = append(p.Versions, version{v[0], metadata[key], metadata[key+"-source"], metadata[v[1]+"-base-url"], metadata[key+"-warning"]})
		}
	}
	return safefile.Fill(r.path(pageFile), 0o644, func(w io.Writer) error { return pageTemplate.Execute(w, p) })
}

// callNumber tells apart the call that began at start, if the run has several.
func callNumber(calls []step.Span, start time.Time) string {
	if i := slices.IndexFunc(calls, func(s step.Span) bool { return s.Start.Equal(start) }); i >= 0 && len(calls) > 1 {
		return fmt.Sprintf(", call %d", i+1)
	}
	return ""
}

func stepBars(spans []step.Span) (bars []bar, total time.Duration) {
	if len(spans) == 0 {
		return nil, 0
	}
	start := slices.MinFunc(spans, func(a, b step.Span) int { return a.Start.Compare(b.Start) }).Start
	for _, span := range spans {
		total = max(total, span.Start.Sub(start), span.End.Sub(start), time.Millisecond)
	}
	percent := func(d time.Duration) string { return fmt.Sprintf("%.2f", 100*float64(d)/float64(total)) }
	for _, span := range step.Nested(spans) {
		took := max(span.End.Sub(span.Start), 0)
		bars = append(bars, bar{Span: span, Depth: len(span.Path) - 1, Left: percent(span.Start.Sub(start)), Width: percent(took), Took: step.Round(took)})
	}
	return bars, step.Round(total)
}

func (r *Report) sweeps() []namedSweep {
	var sweeps []namedSweep
	for _, file := range [][2]string{{"Before Up", "sweep-before-up.json"}, {"After the first try", "sweep-first-try.json"}, {"In Down, with the run's own buckets", "sweep.json"}} {
		if s := (namedSweep{Title: file[0]}); safefile.ReadJSON(r.path(file[1]), &s.Report) == nil {
			sweeps = append(sweeps, s)
		}
	}
	return sweeps
}

// links lists files before folders. For a machine's folder it links to journal.log, since a bucket cannot list
// a folder.
func (r *Report) links() []link {
	var files, folders []link
	add := func(to *[]link, name string) { *to = append(*to, linkTo(name)) }
	for _, dir := range []string{"", "diagnostics/"} {
		entries, _ := os.ReadDir(r.path(dir)) // What is not there gets no link.
		for _, entry := range entries {
			name := dir + entry.Name()
			if _, err := os.Stat(r.path(name + "/journal.log")); err == nil {
				add(&folders, name+"/journal.log")
			} else if entry.IsDir() && name != "diagnostics" && name != timeline.LogsDir {
				add(&folders, name+"/")
			} else if !entry.IsDir() && name != pageFile && !strings.HasPrefix(name, ".") {
				add(&files, name)
			}
		}
	}
	all := slices.Concat(files, folders)
	return all[:min(len(all), maxLinks)]
}
