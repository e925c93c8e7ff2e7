// Package testresults reads and summarises test reports in Ginkgo's JSON format and in JUnit.
package testresults

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
)

// An Outcome is how a test ended.
type Outcome int

// The outcomes of a test.
const (
	Skipped Outcome = iota
	Passed
	// Flaked tests failed, and passed on a later attempt.
	Flaked
	Failed
	// Interrupted tests were running when the suite was stopped.
	Interrupted
)

func (o Outcome) passed() bool { return o == Passed || o == Flaked }
func (o Outcome) failed() bool { return o == Failed || o == Interrupted }

// A Test is one test of a report.
type Test struct {
	Name string `json:"name"`
	// Message is that of the failure, of a flake's last failed attempt, or of a test that skipped itself.
	Message string `json:"message,omitempty"`
	// Place is the file and line of the failure.
	Place   string  `json:"place,omitempty"`
	Seconds float64 `json:"seconds"`
	// Start is zero if the report does not show it.
	Start time.Time `json:"start,omitzero"`
	// During describes what was wrong with the cluster while the test ran. Package timeline sets it.
	During []string `json:"-"`

	Outcome Outcome `json:"-"`
	// Setup marks a part of the suite that is not a test, such as BeforeSuite. A suite lists one only if it failed.
	Setup bool `json:"setup,omitempty"`

	class string
}

// A testID is the same for each attempt at a test of one suite.
type testID struct{ class, name string }

func (t Test) id() testID { return testID{t.class, t.Name} }

// A Suite is one run of a set of tests.
type Suite struct {
	Name  string
	Tests []Test
	// Filters is nil unless Ginkgo 2 wrote the report.
	Filters *Filters

	// started is Ginkgo's start time, to the second.
	started  string
	fromJSON bool
	// unsuccessful is Ginkgo's own verdict. After mergeAttempts it is set only if no failed test explains it.
	unsuccessful bool
}

// Filters are what Ginkgo chose the tests by.
type Filters struct {
	Focus, Skip []string
	Labels      string
	// DryRun is set if Ginkgo only listed the tests. It reports those as passed; Read returns them as skipped.
	DryRun bool
}

// Ran reports whether any test ran, or the suite failed before one could.
func (s Suite) Ran() bool {
	return slices.ContainsFunc(s.Tests, func(t Test) bool { return t.Outcome != Skipped })
}

// errNotAReport is a file that is neither Ginkgo's JSON nor JUnit.
var errNotAReport = errors.New("not a test report")

var errCutOff = errors.New("it is cut off")

// Read reads a report, JSON or XML by its name, in bounded memory. With an error, it returns what it has read so
// far. Its errors do not repeat the name.
func Read(ctx context.Context, name string, r io.Reader) ([]Suite, error) {
	return readReport(ctx, name, r, &budget{})
}

func readReport(ctx context.Context, name string, r io.Reader, b *budget) ([]Suite, error) {
	read := readJUnit
	if strings.HasSuffix(name, ".json") {
		read = readGinkgo
	}
	suites, err := read(ctx, r, b)
	for _, suite := range suites {
		for i := range suite.Tests {
			if suite.Filters != nil && suite.Filters.DryRun {
				suite.Tests[i].Outcome = Skipped
			}
		}
	}
	return suites, err
}

// distinct keeps one report for each run of Ginkgo. It prefers JSON, which has more detail.
func distinct(suites []Suite) []Suite {
	var kept []Suite
	for _, s := range suites {
		switch i := slices.IndexFunc(kept, s.isSameRun); {
		case i < 0:
			kept = append(kept, s)
		case s.fromJSON:
			kept[i] = s
		}
	}
	return kept
}

func (s Suite) isSameRun(other Suite) bool {
	return s.Filters != nil && other.Filters != nil && s.Name == other.Name && s.started == other.started && s.Filters.key() == other.Filters.key()
}

// key is the same for both kinds of report, though JUnit joins the patterns with commas.
func (f *Filters) key() [3]string {
	return [3]string{strings.Join(f.Focus, ","), strings.Join(f.Skip, ","), f.Labels}
}
