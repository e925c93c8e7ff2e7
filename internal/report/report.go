// Package report turns a run's trace into artifacts: JUnit, metadata, findings and a page.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/prow"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// A Report is the artifacts of one run, to which each of its invocations adds.
type Report struct {
	// Cases names the verbs that junit_runner.xml lists even if they pass.
	Cases []string
	// OmitTest leaves the Test case out of junit_runner.xml, for a tester that writes its own.
	OmitTest bool

	dir      string
	env      environ.Env
	redactor *redact.Redactor
	// earlier holds the spans of the run's earlier invocations.
	earlier  step.File
	findings []diagnose.Finding
	// moreFindings is whether the diagnosis cut its list.
	moreFindings bool
	// foreignKeys are those that others had put in metadata.json before this invocation.
	foreignKeys []string
	reserve     reserve
	call        call
}

// Open continues the run whose artifacts are in dir, or starts a new one if this is
// another run. begins is whether this invocation builds or brings up a cluster.
func Open(dir string, env environ.Env, key record.Key, begins bool) *Report {
	job, wrapper := env.Get("PROW_JOB_ID"), env.Get(script.Variable)
	this := step.File{Format: step.FileFormat, Run: key.Job + "/" + key.Build + "/" + job}
	if job == "" {
		this.Run = cmp.Or(wrapper, this.Run)
	}
	r := &Report{dir: dir, env: env, redactor: redact.New(env), earlier: this}
	found, err := step.ReadFile(dir)
	// Outside Prow and kops-e2e run, consecutive runs have the same key, so a second Build or Up starts a new run.
	again := begins && job == "" && wrapper == "" && slices.ContainsFunc(found.Spans, func(s step.Span) bool { return s.Title() == step.UpVerb || s.Title() == step.TestVerb })
	switch {
	case err == nil && found.Run == this.Run && !again:
		r.earlier = found
	case err == nil:
		r.removeStale(found)
	}
	r.foreignKeys = slices.DeleteFunc(metadataKeys(dir), func(key string) bool { return isOwnKey(key, r.earlier.MetadataKeys) })
	return r
}

// removeStale deletes an earlier run's files that could be mistaken for this run's.
func (r *Report) removeStale(earlier step.File) {
	dropOwnKeys(r.dir, earlier)
	for _, pattern := range artifacts.EvidenceFiles {
		stale, _ := fs.Glob(os.DirFS(r.dir), pattern)
		for _, name := range stale {
			_ = os.RemoveAll(r.path(name))
		}
	}
}

func (r *Report) path(name string) string { return filepath.Join(r.dir, name) }

// Write brings every file up to date. A span that is still running is written
// as a failure, so that the files are true even if the process is killed next.
// On a disk that has filled since the first Write, it uses space that it set aside then.
func (r *Report) Write(ctx context.Context, trace *step.Trace) error {
	ctx = context.WithoutCancel(ctx)
	defer r.reserve.take(r.dir)
	err := r.write(ctx, trace)
	if isFull(err) && r.reserve.release() {
		step.SetMetadata(step.WithTrace(ctx, trace), "artifacts-warning", r.fullDisk(err).Error())
		err = r.write(ctx, trace)
	}
	if isFull(err) {
		return r.fullDisk(err)
	}
	return err
}

func (r *Report) write(ctx context.Context, trace *step.Trace) error {
	file := r.earlier
	file.MetadataKeys = r.ownKeys(trace.Metadata())
	own := trace.Spans()
	// The wrapper of a script writes before and after its last calls.
	isOwn := func(stored step.Span) bool {
		return len(own) > 0 && stored.Title() == step.ScriptVerb && stored.Start.Equal(own[0].Start)
	}
	file.Spans = append(slices.DeleteFunc(slices.Clone(file.Spans), isOwn), own...)
	for i := range file.Spans {
		span := &file.Spans[i]
		span.Detail = r.redactor.String(span.Detail)
		span.Causes = failure.Mask(span.Causes, r.redactor.String)
	}
	r.findings = nil
	if err := safefile.WriteJSON(r.path(step.FileName), file, 0o644); err != nil {
		return err
	}
	diagnosis, err := diagnose.Artifacts(ctx, r.dir)
	r.keep(diagnosis)
	metadata, metadataErr := r.writeMetadata(file.Spans, trace.Metadata())
	// Spyglass cannot follow a relative link.
	if url := prow.ArtifactURL(r.env, r.dir, pageFile); url != "" {
		err = errors.Join(err, safefile.Write(r.path("e2e-report.link.txt"), []byte(url+"\n"), 0o644))
	}
	return errors.Join(err, metadataErr, r.writeJUnit(file.Spans), r.writePage(file.Spans, metadata))
}

func (r *Report) keep(diagnosis diagnose.Diagnosis) {
	r.findings, r.moreFindings = nil, diagnosis.MoreFindings
	for _, finding := range diagnosis.Findings {
		r.findings = append(r.findings, r.masked(finding))
	}
}

// Cause returns the top finding of one call of a verb, as of the last Write.
func (r *Report) Cause(verb step.Span) (diagnose.Finding, bool) {
	i := slices.IndexFunc(r.findings, func(f diagnose.Finding) bool { return f.Verb == verb.Title() && f.Started.Equal(verb.Start) })
	if i < 0 {
		return diagnose.Finding{}, false
	}
	return r.findings[i], true
}

// Page is the path of the report for people.
func (r *Report) Page() string { return r.path(pageFile) }

// Conclusion is ConclusionOf the run's cause as of the last Write, or "".
func (r *Report) Conclusion() string {
	if len(r.findings) == 0 {
		return ""
	}
	return r.ConclusionOf(r.findings[0])
}

// ConclusionOf is the text that ends the output of a failed run.
func (r *Report) ConclusionOf(cause diagnose.Finding) string {
	return fmt.Sprintf("\nReport: %s\n\nCause: %s\n", r.Page(), cause)
}
