package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// A call is one run of a tester.
type call struct {
	before testresults.Snapshot
	copies []reportCopy
	// metadata is metadata.json as it was before it was prepared for the tester.
	metadata entries
}

// A reportCopy is a hidden copy of an earlier call's report, which this call may overwrite.
type reportCopy struct {
	// name is the report's entry in that call's results.
	name   *string
	number int
	was    fs.FileInfo
}

func (r *Report) hidden(name string) string {
	return r.path(path.Join(path.Dir(name), "."+path.Base(name)+".copy"))
}

// BeforeTester notes which reports are there already, and copies those of the run's earlier calls.
// It also prepares metadata.json for kubetest2's own testers, which fail on a key of theirs or a value that is not a string.
func (r *Report) BeforeTester(ctx context.Context, runDir string) error {
	r.call = call{before: testresults.Take(ctx, r.dir, runDir)}
	var errs []error
	for i, span := range testCalls(r.earlier.Spans) {
		for j, name := range span.Tests.Reports {
			was, err := os.Stat(r.path(name))
			if err != nil || !filepath.IsLocal(name) {
				continue
			}
			if err := copyFile(r.path(name), r.hidden(name)); err != nil {
				errs = append(errs, fmt.Errorf("keeping the results of an earlier call: %w", err))
				continue
			}
			r.call.copies = append(r.call.copies, reportCopy{&span.Tests.Reports[j], i + 1, was})
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	_, err := updateMetadata(r.dir, func(stored entries) {
		r.call.metadata = maps.Clone(stored)
		stored.prepareForTester()
	})
	return err
}

func copyFile(from, to string) error {
	file, err := safefile.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return safefile.Fill(to, 0o644, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// AfterTester reads the reports that the tester wrote. An earlier call's report that it overwrote comes back
// under a name such as junit_01.call1.xml. The error is about those copies and metadata.json.
func (r *Report) AfterTester(ctx context.Context) (testresults.Summary, testresults.Results, error) {
	results := r.call.before.ReadNew(ctx)
	summary := testresults.Summarize(results.Suites, r.redactor.String)
	summary.Reports = results.Names
	var err error
	for _, c := range r.call.copies {
		name := *c.name
		if now, statErr := os.Stat(r.path(name)); statErr != nil || testresults.Unchanged(c.was, now) {
			err = errors.Join(err, os.Remove(r.hidden(name)))
			continue
		}
		ext := path.Ext(name)
		*c.name = fmt.Sprintf("%s.call%d%s", strings.TrimSuffix(name, ext), c.number, ext)
		err = errors.Join(err, os.Rename(r.hidden(name), r.path(*c.name)))
	}
	_, restoreErr := updateMetadata(r.dir, func(stored entries) { stored.restore(r.call.metadata) })
	return summary, results, errors.Join(err, restoreErr)
}

// testCalls returns the spans that have results.
func testCalls(spans []step.Span) []step.Span {
	var calls []step.Span
	for _, span := range spans {
		if span.Tests != nil {
			calls = append(calls, span)
		}
	}
	return calls
}
