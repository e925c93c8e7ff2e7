// Package report turns a run's journal into artifacts: JUnit, metadata, findings and a page.
package report

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// A Report is the artifacts of one run, to which each of its invocations adds.
type Report struct {
	// OmitTest leaves the Test case out of junit_runner.xml, for a tester that writes its own.
	OmitTest bool

	dir      string
	env      environ.Env
	redactor *redact.Redactor
	// earlier holds the spans of the run's earlier invocations.
	earlier  step.File
	findings []diagnose.Finding
}

// Open continues the run whose artifacts are in dir, or starts afresh if this is
// another run. begins is whether this invocation builds or brings up a cluster.
func Open(dir string, env environ.Env, begins bool) *Report {
	key := record.KeyOf(env)
	this := step.File{Format: step.FileFormat, Run: key.Job + "/" + key.Build + "/" + env.Get("PROW_JOB_ID")}
	r := &Report{dir: dir, env: env, redactor: redact.New(env), earlier: this}
	found, err := step.ReadFile(dir)
	// Outside Prow, the same variables serve for run after run.
	again := begins && env.Get("PROW_JOB_ID") == "" && slices.ContainsFunc(found.Spans, func(s step.Span) bool { return s.Title() == "Up" })
	switch {
	case err == nil && found.Run == this.Run && !again:
		r.earlier = found
	case err == nil:
		r.removeStale()
	case begins:
		_ = os.Remove(r.path(metadataFile)) // Write reports a directory that cannot be written.
	}
	return r
}

// removeStale deletes an earlier run's files that would be taken for this one's.
func (r *Report) removeStale() {
	for _, pattern := range []string{metadataFile, "junit_[0-9]*.xml", "dump-index.json", "sweep*.json", "kops.log", "terraform.log", "kops-validate.log", "diagnostics"} {
		stale, _ := fs.Glob(os.DirFS(r.dir), pattern)
		for _, name := range stale {
			_ = os.RemoveAll(r.path(name))
		}
	}
}

func (r *Report) path(name string) string { return filepath.Join(r.dir, name) }

// Write brings every file up to date. A span that is still running is written
// as a failure, so that the files are true even if the process is killed next.
func (r *Report) Write(ctx context.Context, journal *step.Journal) error {
	ctx = context.WithoutCancel(ctx)
	file := r.earlier
	file.Spans = slices.Concat(file.Spans, journal.Spans())
	for i := range file.Spans {
		file.Spans[i].Detail = r.redactor.String(file.Spans[i].Detail)
	}
	r.findings = nil
	if err := safefile.WriteJSON(r.path(step.FileName), file, 0o644); err != nil {
		return err
	}
	diagnosis, err := diagnose.Artifacts(ctx, r.dir)
	for _, finding := range diagnosis.Findings {
		// The tester's own files, which findings quote, have not been redacted.
		finding.Summary = r.redactor.String(finding.Summary)
		for i, line := range finding.Evidence {
			finding.Evidence[i] = r.redactor.String(line)
		}
		r.findings = append(r.findings, finding)
	}
	facts, metadataErr := r.writeMetadata(file.Spans, journal.Facts())
	if url := pageURL(r.env, r.dir); url != "" {
		err = errors.Join(err, safefile.Write(r.path("e2e-report.link.txt"), []byte(url+"\n"), 0o644))
	}
	return errors.Join(err, metadataErr, r.writeJUnit(file.Spans), r.writePage(file.Spans, facts, r.findings))
}

// Cause returns the top finding of a verb's failure, as of the last Write.
func (r *Report) Cause(verb string) (diagnose.Finding, bool) {
	i := slices.IndexFunc(r.findings, func(f diagnose.Finding) bool { return f.Verb == verb })
	if i < 0 {
		return diagnose.Finding{}, false
	}
	return r.findings[i], true
}

// Page is the path of the report for people.
func (r *Report) Page() string { return r.path(pageFile) }
