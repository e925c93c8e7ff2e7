package diagnose

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"io/fs"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// junit scans the failures in the JUnit files. It counts the files that it could open, and the failed tests.
func (r *run) junit(ctx context.Context, s *scanner, withRunner bool) (files, failed int) {
	names, _ := fs.Glob(r.artifacts, "junit*.xml") // The pattern is valid.
	for _, name := range names {
		if isRunnerFile(name) && !withRunner {
			continue
		}
		file, err := r.artifacts.Open(name)
		if !r.warn(name, err) {
			continue
		}
		s.file = name
		count, err := s.junit(ctx, name, file)
		r.warn(name, err)
		failed += count
		file.Close()
		files++
	}
	return files, failed
}

func isRunnerFile(name string) bool { return name == "junit_runner.xml" || name == "junit_steps.xml" }

var junitStart = regexp.MustCompile(`^\s*(?:<[?!][^>]*>\s*)*<testsuites?[\s>]`)

func isJUnit(text *bufio.Reader) bool {
	start, _ := text.Peek(1000) // A shorter file is all there.
	return junitStart.Match(start)
}

// junit scans the failures of one file, and counts the failed tests.
func (s *scanner) junit(ctx context.Context, name string, file io.Reader) (failed int, err error) {
	err = eachFailure(ctx, cmp.Or(name, "junit.xml"), file, func(test, text string) {
		if isRunnerFile(name) || name == "" && strings.Contains(text, "\n  Rule: ") {
			s.failedVerb(text)
			return
		}
		failed++
		if !s.hasJUnit {
			s.hasJUnit = true
			s.forgetTests()
		}
		s.failedTest(test, firstLine(strings.TrimSpace(text)), text)
	})
	return failed, err
}

// failedVerb scans a case of the runner's file. This deployer starts one with its finding.
func (s *scanner) failedVerb(text string) {
	s.begin(events.Main)
	if strings.Contains(text, "\n  Rule: ") {
		finding, _, _ := strings.Cut(text, "\n\n") // The error that follows would give it again.
		s.text("Cause: " + finding)
	} else if !s.hasFailure() {
		s.text("Error: " + text)
	}
}

// forgetTests drops the names of the failed tests that a log gave, since JUnit spells them differently. Their group
// keeps its place among the findings.
func (s *scanner) forgetTests() {
	s.begin(events.Main)
	for key, g := range s.open.byKey {
		if g.rule == testsFailed {
			g.items, g.evidence, g.sources, g.repeats = map[string]bool{}, nil, nil, 0
		} else if g.rule.id == testsFailed.id || g.rule == suiteSetupFailed {
			delete(s.open.byKey, key)
		}
	}
}

func eachFailure(ctx context.Context, file string, r io.Reader, visit func(name, text string)) error {
	suites, err := testresults.Read(ctx, file, r)
	for _, suite := range suites {
		for _, test := range suite.Tests {
			if test.Outcome == testresults.Failed || test.Outcome == testresults.Interrupted {
				visit(test.Name, test.Message)
			}
		}
	}
	return err
}
