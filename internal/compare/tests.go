package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// A NewFailure is a test that failed in the red run, and is not known to have failed in the green one.
type NewFailure struct {
	Name    string  `json:"name"`
	InGreen Earlier `json:"inGreen"`
	Reason  string  `json:"reason,omitempty"`
}

// Earlier is what became of a test in the green run.
type Earlier string

// The values of Earlier. A test is Unknown if no report has it, and a report could not be read.
const (
	Passed  Earlier = "passed"
	Flaked  Earlier = "flaked"
	NotRun  Earlier = "did not run"
	Unknown Earlier = "unknown"
)

// results holds the worst outcome of each test that ran to its end.
type results struct {
	tests map[string]result
	// incomplete says why tests may be missing.
	incomplete error
}

type result struct {
	outcome testresults.Outcome
	isSetup bool
	reason  string
}

// maxFolders bounds the search for reports, because each machine has a folder.
const maxFolders = 50

var reportName = regexp.MustCompile(`^(junit.*\.xml)(?:\.gz)?$`)

// findReports searches breadth first, and stops at the first depth that has a report.
func findReports(dir fs.FS) (reports []string, err error) {
	for level, listed := []string{"."}, 0; len(level) > 0 && len(reports) == 0; {
		var next []string
		for _, folder := range level {
			listed++
			if listed > maxFolders {
				return reports, errors.Join(err, fmt.Errorf("only %d folders were searched for JUnit files", maxFolders))
			}
			entries, listErr := fs.ReadDir(dir, folder)
			err = cmp.Or(err, listErr)
			for _, entry := range entries {
				switch m := reportName.FindStringSubmatch(entry.Name()); {
				case entry.IsDir() && entry.Name() != clusterInfo:
					next = append(next, path.Join(folder, entry.Name()))
				case m != nil && m[1] != runnerFile && m[1] != "junit_steps.xml":
					reports = append(reports, path.Join(folder, m[1]))
				}
			}
		}
		level = next
	}
	return reports, err
}

// readResults reads the reports that it finds, and those that the run's trace names.
func readResults(ctx context.Context, dir fs.FS, named []string, redactor *redact.Redactor) (results, error) {
	reports, err := findReports(dir)
	reports = append(reports, named...)
	if len(reports) == 0 && errors.Is(err, fs.ErrPermission) {
		reports = []string{"junit_01.xml"} // The name that e2e.test uses.
	}
	r := results{tests: map[string]result{}, incomplete: err}
	for _, name := range sortedSet(reports) {
		err := runfiles.Stream(dir, name, func(content io.Reader) error {
			suites, err := testresults.Read(ctx, name, content)
			for _, suite := range suites {
				r.add(suite, redactor)
			}
			return err
		})
		r.incomplete = cmp.Or(r.incomplete, err)
	}
	if len(r.tests) == 0 {
		return r, cmp.Or(r.incomplete, errors.New("no JUnit file has a test that ran"))
	}
	return r, nil
}

func (r results) add(suite testresults.Suite, redactor *redact.Redactor) {
	for _, test := range suite.Tests {
		if test.Outcome == testresults.Interrupted || test.Outcome <= r.tests[test.Name].outcome {
			continue
		}
		worst := result{outcome: test.Outcome, isSetup: test.Setup}
		if test.Outcome == testresults.Failed {
			// Masking comes first, because half a secret would not be recognised.
			test.Message = redactor.String(test.Message)
			worst.reason = strings.Clone(test.Reason())
		}
		r.tests[test.Name] = worst
	}
}

func newFailures(green, red results) (failures []NewFailure, gaps []string) {
	for _, name := range allKeys(red.tests, nil) {
		test, before := red.tests[name], green.tests[name].outcome
		if test.outcome != testresults.Failed || before == testresults.Failed {
			continue
		}
		failure := NewFailure{Name: name, InGreen: NotRun, Reason: test.reason}
		switch {
		case before == testresults.Flaked:
			failure.InGreen = Flaked
		case before == testresults.Passed, test.isSetup: // A suite lists its setup only if that failed.
			failure.InGreen = Passed
		case green.incomplete != nil:
			failure.InGreen = Unknown
		}
		failures = append(failures, failure)
	}
	return failures, reasons(green.incomplete, red.incomplete)
}
