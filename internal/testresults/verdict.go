package testresults

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// Results are what one call of a tester has reported.
type Results struct {
	Suites []Suite
	// Names are the reports among the artifacts, with slashes.
	Names []string
	// Err is set if a report could not be read to its end. Suites then has what could be read.
	Err error
}

// AnyFailed reports whether a test failed, and no later attempt passed.
func (r Results) AnyFailed() bool { return len(r.with(Failed)) > 0 }

func (r Results) with(outcome Outcome) (tests []Test) {
	for _, suite := range r.Suites {
		for _, test := range suite.Tests {
			if test.Outcome == outcome {
				tests = append(tests, test)
			}
		}
	}
	return tests
}

// Verdict returns an error unless the reports agree with a tester that has exited 0. A tester may write no report.
func (r Results) Verdict(allowNoTests bool, names FilterNames) error {
	if failed := r.with(Failed); len(failed) > 0 {
		return fmt.Errorf("the tester exited 0, but its reports hold %s", wording.Count(len(failed), "failed test"))
	}
	unknown := r.Err
	if stopped := r.with(Interrupted); len(stopped) > 0 {
		unknown = fmt.Errorf("the suite was stopped in the test %q", clip(oneLine(stopped[0].Name), 200))
	}
	mayBeEmpty := allowNoTests || !slices.ContainsFunc(r.Suites, Suite.Ran)
	for _, suite := range r.Suites {
		if suite.unsuccessful && (suite.Ran() || !mayBeEmpty) {
			unknown = cmp.Or(unknown, fmt.Errorf("the suite %q did not succeed, and lists no failed test", clip(oneLine(suite.Name), 200)))
		}
	}
	switch {
	case unknown != nil:
		return failure.Cause{Rule: failure.ReportBroken, Key: unknown.Error()}.Errorf("the tests' results are unknown: %w", unknown)
	case allowNoTests:
		return nil
	case len(r.Names) > 0 && len(r.Suites) == 0:
		return CheckRan([]Suite{{}}, names)
	}
	return CheckRan(r.Suites, names)
}

// mergeAttempts counts once a test that failed in one run of a suite and ran again in a later one, as when a script
// runs the failed tests again. suites are in the order in which they were written, which their own times overrule.
func mergeAttempts(suites []Suite) []Suite {
	if !slices.ContainsFunc(suites, func(s Suite) bool { return s.started == "" }) {
		slices.SortStableFunc(suites, func(a, b Suite) int { return cmp.Compare(a.started, b.started) })
	}
	type key struct {
		suite string
		test  testID
	}
	failed := map[key]*Test{}
	failedSetup := map[string][]*Test{}
	for i := range suites {
		suite := &suites[i]
		if slices.ContainsFunc(suite.Tests, func(test Test) bool { return test.Outcome.failed() }) {
			suite.unsuccessful = false
		}
		if suite.Ran() {
			for j := range suites[:i] {
				suites[j].unsuccessful = suites[j].unsuccessful && suites[j].Name != suite.Name
			}
			// A report lists its setup only if that has failed.
			for _, earlier := range failedSetup[suite.Name] {
				earlier.Outcome = Flaked
			}
		}
		suite.Tests = slices.DeleteFunc(suite.Tests, func(test Test) bool {
			earlier := failed[key{suite.Name, test.id()}]
			if earlier == nil || test.Outcome == Skipped {
				return false
			}
			if test.Outcome.passed() {
				earlier.Outcome = Flaked
			} else {
				*earlier = test
			}
			return true
		})
		for j, test := range suite.Tests {
			if test.Outcome.failed() {
				failed[key{suite.Name, test.id()}] = &suite.Tests[j]
			}
			if test.Setup {
				failedSetup[suite.Name] = append(failedSetup[suite.Name], &suite.Tests[j])
			}
		}
	}
	return suites
}
