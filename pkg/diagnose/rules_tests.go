package diagnose

import (
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

const testsNext = "The JUnit files have each failure's output."

var (
	suiteTimeout = &rule{
		id: "suite-timeout", blame: Test,
		summary: "The suite reached Ginkgo's time limit, which stopped the tests that were running.",
		next:    "See whether one of those tests hangs. If none does, raise the tester's --timeout.",
	}
	suiteCrashed = &rule{
		id: "suite-crashed", blame: Test,
		summary: "One of Ginkgo's parallel processes ended without a report.",
		next:    "Ginkgo prints that process' output below. If it shows no panic, the job probably ran out of memory: lower the tester's --parallel.",
	}
	suiteUnfinished = &rule{
		id: "suite-unfinished", blame: Unknown, rank: limit, generic: true,
		summary: "The log ends while the tests are running, and none has failed.",
		next:    "The job was killed or is still running, or this is only a part of its log.",
	}
	suiteStopped = &rule{
		id: "suite-unfinished", blame: Unknown, rank: wrapper, generic: true,
		summary: "Ginkgo failed the suite: {key}.",
		next:    "Check the suite's flags, and look for a signal or a limit that stopped it.",
	}
	noSpecs = &rule{
		id: "no-tests", blame: Harness,
		summary: "No test ran: Ginkgo ran 0 of {key} specs.",
		next:    "Correct the tester's --focus-regex, --skip-regex or label filter, and ask for no dry run.",
	}
	suiteSetupFailed = &rule{
		id: "suite-setup-failed", blame: Cluster,
		summary: "No test ran, because the suite's BeforeSuite failed[: {says}].",
		next:    "The set-up waits for the nodes and the system's pods. Look at those, and not at the tests.",
	}
	testsFailed       = &rule{id: "tests-failed", blame: Test, summary: "{count} {test|tests} failed: {items}.", next: testsNext}
	testsPanicked     = &rule{id: "tests-failed", blame: Test, summary: "{count} {test|tests} panicked: {items}.", next: testsNext}
	loadTestFailed    = &rule{id: "tests-failed", blame: Test, summary: "The load test {key} failed: {says}.", next: "ClusterLoader2's report folder has each measurement."}
	unnamedTestFailed = &rule{id: "tests-failed", blame: Test, summary: "A test failed: {says}.", next: testsNext}
)

var suiteRules = map[string]*rule{
	events.NoSpecs: noSpecs, events.SuiteTimeout: suiteTimeout, events.LostProcess: suiteCrashed, events.Stopped: suiteStopped,
}

// judgeTest returns false for a test that did not fail by itself.
func judgeTest(e events.Event) (match, bool) {
	switch {
	case e.Code == events.CutShort:
		return match{}, false
	case e.Code == events.SuiteSetup && strings.Contains(e.Message, "Error loading client"):
		return match{rule: suiteSetupFailed, says: testReason(e), blame: Harness, next: "Give the suite a kubeconfig of the cluster."}, true
	case e.Code == events.SuiteSetup:
		return match{rule: suiteSetupFailed, says: testReason(e)}, true
	case e.Code == events.LoadTest:
		return match{rule: loadTestFailed, key: e.Subject, says: e.Message}, true
	case e.Subject == "":
		return match{rule: unnamedTestFailed, says: testReason(e)}, true
	case e.Code == events.Panicked:
		return match{rule: testsPanicked, item: e.Subject}, true
	}
	return match{rule: testsFailed, item: e.Subject}, true
}

// testReason is the first line of a failure's reason, with the error that Gomega prints below its own words.
func testReason(e events.Event) string {
	if !strings.HasSuffix(e.Message, ":") && !strings.HasSuffix(e.Message, "Expected") && !strings.HasPrefix(e.Message, "Timed out") && e.Message != "" {
		return e.Message
	}
	words := []string{e.Message}
	for _, line := range e.More {
		text := strings.TrimSpace(line.Text)
		if text == "occurred" || len(words) >= 5 || len(words) > 1 && text == "{" {
			break
		}
		// Gomega also dumps the error's type and fields.
		if !strings.HasPrefix(text, "<*") && (e.Message == "" || !strings.HasSuffix(text, e.Message)) && !strings.HasSuffix(text, ",") && len(text) > 2 {
			words = append(words, text)
		}
	}
	return strings.Join(words, " ")
}
