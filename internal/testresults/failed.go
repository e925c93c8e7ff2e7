package testresults

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// The artifact that lists the failed tests of the last tester call, and the version of its format. A new run
// leaves it in place, so that a call with --up can run those tests again.
const (
	failedFile   = "failed-tests.json"
	failedFormat = 1
)

// A FailedList names the tests that failed, or were interrupted, in one call.
type FailedList struct {
	Format int          `json:"format"`
	Tests  []FailedTest `json:"tests"`
	// SetupFailed is set if the suite failed outside its tests.
	SetupFailed bool `json:"setupFailed,omitempty"`
}

// A FailedTest holds the name that Ginkgo's --focus matches against.
type FailedTest struct {
	// Suite is empty if the report does not give the name that Ginkgo matches.
	Suite string `json:"suite,omitempty"`
	Name  string `json:"name"`
}

// ErrNoneFailed means that the last call left nothing to run again.
var ErrNoneFailed = errors.New("no test failed in the last call")

// WriteFailed lists, in the artifacts directory, the failed tests of suites and the earlier failures that were
// not run again. If no test ran, as after a wrong filter, it leaves the earlier list alone.
func WriteFailed(artifacts string, suites []Suite, notRerun ...FailedTest) error {
	list := FailedList{Format: failedFormat, Tests: append([]FailedTest{}, notRerun...)}
	ran := false
	for _, suite := range suites {
		for _, test := range suite.Tests {
			ran = ran || !test.Setup && test.Outcome != Skipped
			switch {
			case test.Outcome != Failed && test.Outcome != Interrupted:
			case test.Setup:
				list.SetupFailed = true
			case suite.fromJSON:
				list.Tests = append(list.Tests, FailedTest{suite.Name, test.Name})
			default:
				list.Tests = append(list.Tests, FailedTest{Name: test.Name})
			}
		}
	}
	if _, err := ReadFailed(artifacts); !ran && (err == nil || !list.SetupFailed) {
		return nil
	}
	return safefile.WriteJSON(filepath.Join(artifacts, failedFile), list, 0o644)
}

// ReadFailed returns the list in the artifacts directory, or an error if it names no test.
func ReadFailed(artifacts string) (FailedList, error) {
	var list FailedList
	path := filepath.Join(artifacts, failedFile)
	switch err := safefile.ReadJSON(path, &list); {
	case errors.Is(err, fs.ErrNotExist):
		return list, fmt.Errorf("%s does not exist: give the --artifacts of a call whose tests failed, or leave the flag out", path)
	case err != nil:
		return list, err
	case list.Format != failedFormat || slices.ContainsFunc(list.Tests, func(t FailedTest) bool { return t.Name == "" }):
		return list, fmt.Errorf("%s is not of format %d: leave the flag out once to write a new list", path, failedFormat)
	case len(list.Tests) == 0 && list.SetupFailed:
		return list, errors.New("the last call failed in the suite's setup, and not in a test: leave the flag out")
	case len(list.Tests) == 0:
		return list, fmt.Errorf("%w, says %s: leave the flag out, or add --allow-no-tests", ErrNoneFailed, path)
	}
	return list, nil
}

// Patterns returns a separate focus pattern for each test, because one argument has a size limit.
func (l FailedList) Patterns() []string {
	var patterns []string
	for _, test := range l.Tests {
		patterns = append(patterns, test.pattern())
	}
	return patterns
}

// NotRun returns the listed tests that suites skipped or do not have.
func (l FailedList) NotRun(suites []Suite) []FailedTest {
	var ran []string
	for _, suite := range suites {
		for _, test := range suite.Tests {
			if test.Outcome == Skipped {
				continue
			}
			ran = append(ran, suite.Name+" "+test.Name)
			if !suite.fromJSON {
				ran = append(ran, suite.Name+" "+trailingTag.FindStringSubmatch(test.Name)[1])
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Tests), func(test FailedTest) bool {
		pattern, err := regexp.Compile(test.pattern())
		return err == nil && slices.ContainsFunc(ran, pattern.MatchString)
	})
}

func (t FailedTest) pattern() string {
	if t.Suite != "" {
		return "^" + quoteName(t.Suite+" "+t.Name) + "$"
	}
	// In JUnit a name may end with the test's labels, which the focus does not see.
	m := trailingTag.FindStringSubmatch(t.Name)
	return " " + quoteName(m[1]) + "(?:" + quoteName(m[2]) + ")?$"
}

// quoteName lets what was masked in a name stand for any text.
func quoteName(name string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(name), regexp.QuoteMeta(redact.Mask), ".*")
}

var trailingTag = regexp.MustCompile(`(?s)^(.*?)( \[[^\[\]]*\])?$`)
