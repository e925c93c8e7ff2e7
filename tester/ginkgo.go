package tester

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

const (
	// ginkgoStopWait and then readWait are shorter than the time that the deployer gives the tester.
	ginkgoStopWait = 20 * time.Second
	readWait       = 5 * time.Second
)

// runGinkgo runs the suite, and fails if a test did, or if none ran.
func (s *suite) runGinkgo(ctx context.Context, storageDriver string, env environ.Env) error {
	if err := os.MkdirAll(s.runDir, 0o755); err != nil {
		return fmt.Errorf("making the run directory: %w", err)
	}
	before := testresults.Take(ctx, s.artifacts, s.runDir)
	ginkgo := proc.Command{Path: s.binaries.Ginkgo.Path, Args: s.ginkgoArgs(storageDriver), Env: environ.Env(s.options.Env), StopWait: ginkgoStopWait}
	var refusal refusedArgument
	stdout, stderr := step.Output(ctx)
	ginkgo.Stdout = io.MultiWriter(&refusal, stdout)
	ginkgo.Stderr = io.MultiWriter(&refusal, stderr)
	klog.Info("$ ", ginkgo)
	runErr := ginkgo.RunContained(ctx)

	reading, cancel := poll.Extend(ctx, readWait)
	defer cancel()
	results := before.ReadNew(reading)
	suites, err := results.Suites, results.Err
	notRerun := s.failed.NotRun(suites)
	if len(suites) > 0 {
		facts := testresults.Summarize(suites, redact.New(env).String).Metadata()
		_, noteErr := report.MergeMetadata(s.artifacts, facts)
		err = errors.Join(err, noteErr, testresults.WriteFailed(s.artifacts, suites, notRerun...))
	}
	if err != nil {
		klog.Warning(step.OneLine(err.Error()))
	}
	// Ginkgo's command line and its output are just above.
	switch code := proc.ExitCode(runErr); {
	case code > 0 && refusal.line.Load() != nil && !slices.ContainsFunc(suites, testresults.Suite.Ran):
		why := "Ginkgo or e2e.test refused an argument (" + *refusal.line.Load() + ")"
		return failure.Cause{Rule: failure.NoTests, Key: why}.Errorf("no test ran: %s", why)
	case code > 0:
		return fmt.Errorf("ginkgo exited with status %d; the reports are in %s", code, filepath.Join(s.artifacts, "junit_*.xml"))
	case runErr != nil:
		return fmt.Errorf("running ginkgo: %w", runErr)
	case s.options.AllowNoTests:
		return results.Verdict(true, testresults.FilterNames{})
	case len(suites) == 0 && results.Err == nil:
		const why = "Ginkgo passed and left no report, as it does when -test.run matches nothing"
		return failure.Cause{Rule: failure.NoTests, Key: why}.Errorf("no test ran: %s", why)
	}
	return cmp.Or(s.verdict(results), s.checkRerun(notRerun))
}

var refusalLine = regexp.MustCompile(`flag provided but not defined: \S+|invalid (?:boolean )?value ".*" for (?:flag )?-[\w.-]+|Syntax Error Parsing Label Filter`)

// A refusedArgument finds the first complaint about an argument, which a long usage text follows. It takes whole lines.
type refusedArgument struct{ line atomic.Pointer[string] }

func (r *refusedArgument) Write(lines []byte) (int, error) {
	// The literal tests keep the expression off nearly all of a suite's output.
	if r.line.Load() == nil && (bytes.Contains(lines, []byte("not defined: ")) || bytes.Contains(lines, []byte(`value "`)) || bytes.Contains(lines, []byte("Label Filter"))) {
		if line := refusalLine.Find(lines); line != nil {
			r.line.CompareAndSwap(nil, new(string(line)))
		}
	}
	return len(lines), nil
}

// checkRerun fails if tests that failed in the last call did not run, unless the user's own filters may have removed them.
func (s *suite) checkRerun(notRun []testresults.FailedTest) error {
	if len(notRun) == 0 {
		return nil
	}
	which := fmt.Sprintf("%d of the %d failed tests, such as %q", len(notRun), len(s.failed.Tests), notRun[0].Name)
	err := failure.Cause{Rule: failure.RerunIncomplete, Key: which}.Errorf("--rerun-failed did not run %s", which)
	if s.options.SkipRegex != "" || s.options.LabelFilter != "" {
		klog.Warning(err)
		return nil
	}
	return err
}

func (s *suite) verdict(results testresults.Results) error {
	suites := results.Suites
	for i := range suites {
		if suites[i].Filters == nil { // Ginkgo 1 does not report them.
			suites[i].Filters = new(s.filters())
		}
	}
	names := testresults.FilterNames{Focus: "--focus-regex", Skip: "--skip-regex", Labels: "--label-filter"}
	if s.options.SkipRegex == "" && s.rerun == nil {
		names.Skip = "the default skip list (which --skip-regex replaces)"
	}
	// Ginkgo adds the patterns of these flags to the tester's own.
	own := s.options.GinkgoArgs + " " + s.options.TestArgs
	if strings.Contains(own, "-skip") || strings.Contains(own, "ginkgo.skip") {
		names.Skip = "the skip pattern"
	}
	if s.options.FocusRegex == "" {
		names.Focus = "the focus"
	}
	if s.rerun != nil {
		names.Focus = "the focus of --rerun-failed"
	}
	return results.Verdict(false, names)
}
