// Package report turns a run's journal into artifacts: JUnit, metadata, findings and a page.
package report

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A Report is the artifacts of one run, to which each of its invocations adds.
type Report struct {
	// OmitTest leaves the Test case out of junit_runner.xml, for a tester that writes its own.
	OmitTest bool

	dir      string
	env      environ.Env
	redactor *redact.Redactor
	// earlier holds the spans of the run's earlier invocations.
	earlier step.File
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
	for _, pattern := range []string{metadataFile, "junit_[0-9]*.xml", "dump-index.json", "sweep*.json", "kops*.log", "diagnostics"} {
		stale, _ := filepath.Glob(r.path(pattern))
		for _, path := range stale {
			_ = os.RemoveAll(path)
		}
	}
}

func (r *Report) path(name string) string { return filepath.Join(r.dir, name) }

// Write brings every file up to date. A span that is still running is written
// as a failure, so that the files are true even if the process is killed next.
func (r *Report) Write(journal *step.Journal) error {
	file := r.earlier
	file.Spans = slices.Concat(file.Spans, journal.Spans())
	for i := range file.Spans {
		file.Spans[i].Detail = r.redactor.String(file.Spans[i].Detail)
	}
	return errors.Join(
		safefile.WriteJSON(r.path(step.FileName), file, 0o644),
		r.writeJUnit(file.Spans),
		r.writeMetadata(file.Spans, journal.Facts()))
}
