package test

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

var ourTester = []string{"--test=kops", "--", "--test-package-marker=stable.txt"}

// testCall returns a command line that only runs tests, with these arguments for our tester.
func testCall(args ...string) []string {
	return small(append([]string{"--dump-timeout=1s", "--test=kops", "--", "--test-package-marker=stable.txt"}, args...)...)
}

func (p *process) endsWithCause(pattern string) *process {
	p.w.Helper()
	return p.fails().says(`\nCause: ` + pattern + `.*\n(  .*\n)*$`)
}

func (w *world) expectCounts(passed, failed, flaked string) {
	w.Helper()
	w.expectMetadata("tests-passed", passed)
	w.expectMetadata("tests-failed", failed)
	w.expectMetadata("tests-flaked", flaked)
}

func TestARunOfNoTestsFails(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		for flag, cause := range map[string]string{
			`--focus-regex=Nonesuch`:         `--focus-regex 'Nonesuch' matches none of the \d+ tests`,
			`--skip-regex=[Slow]|[Serial]`:   `--skip-regex removed the \d+ tests; its pattern '\[Slow\]' matches \d+, because .* write \\\[Slow\\\]`,
			`--focus-regex=\[Serial\]`:       `the default skip list .* removed the 1 test that --focus-regex chose; its pattern '\\\[Serial\\\]'`,
			`--label-filter=a &&`:            `Ginkgo or e2e.test refused an argument \(Syntax Error Parsing Label Filter\)`,
			`--test-args=--no-such`:          `Ginkgo or e2e.test refused an argument \(flag provided but not defined: -no-such\)`,
			`--ginkgo-args=--no-such`:        `Ginkgo or e2e.test refused an argument \(flag provided but not defined: -no-such\)`,
			`--test-args=-test.run=Nonesuch`: `Ginkgo passed and left no report`,
			`--label-filter=nonesuch`:        `--label-filter 'nonesuch' removed`,
		} {
			w.start(testCall(flag)...).endsWithCause("No test ran: " + cause)
			w.expectMetadata("failure-rule", "no-tests")
		}
		w.start(testCall("--focus-regex=Nonesuch", "--allow-no-tests")...).passes().says(`Tests: 0 passed, 0 failed`)
		// These are the filters of real jobs.
		for _, filters := range [][]string{
			{`--focus-regex=\[Conformance\]|\[NodeConformance\]`, `--skip-regex=\[NoSkip\]`},
			{`--focus-regex=\[Serial\]|\[Disruptive\]`, `--skip-regex=\[Flaky\]|\[Feature:.+\]`},
			{`--focus-regex=\[Slow\]`, `--skip-regex=\[Serial\]|\[Disruptive\]|\[Flaky\]|\[Feature:.+\]`},
			{`--focus-regex=\[Feature:SELinux\]`, `--skip-regex=\[Feature:Volumes\]`},
			{`--focus-regex=\[k8s.io\]\sNetworking.*\[Conformance\]`},
		} {
			w.start(testCall(filters...)...).passes().says(`Tests: [1-9]\d* passed, 0 failed`)
		}
	})
}

func TestEachCallKeepsItsResultsAndCanBeRunAgain(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(testCall("--rerun-failed")...).fails().says(`--rerun-failed: .*failed-tests.json does not exist`)
		first := w.start(small("--up", "--dump-timeout=1s", "--test=kops", "--", "--test-package-marker=stable.txt", "--parallel=2", "--flake-attempts=2", "--test-args=--misbehave=fail,flake")...)
		first.endsWithCause(`1 test failed: A test that was asked to fail \(always\)`).says(
			`Tests: 6 passed, 1 failed, 1 flaked, 4 skipped\n  Failed:\n.*fail \(always\).*\n +it failed as asked \(\S*suite_test.go:\d+\)\n`,
			`  Flaked:\n.*asked to flake.*\n +the first attempt failed as asked`, `  Slowest:\n`)
		w.expectCounts("6", "1", "1")
		w.matches("the failed tests", w.metadata()["tests-failed-list"], `fail \(always\): it failed as asked \(\S*suite_test.go:\d+\)`)
		w.matches("the page", w.artifact("report.html"), `6 passed, 1 failed, 1 flaked, 4 skipped`, `it failed as asked`, `suite_test.go:\d+`, `asked to flake`, `slowest`)

		hint := regexp.MustCompile(`To run only these again:\n +(.*--rerun-failed)\n`).FindStringSubmatch(first.output())
		if hint == nil || strings.Contains(hint[1], "--up") {
			w.Fatalf("the command to copy is %q", hint)
		}
		w.start("sh", "-c", hint[1]).endsWithCause(`1 test failed`).says(`Tests: 0 passed, 1 failed, 0 flaked, 11 skipped`)

		w.start(testCall("--test-args=--num-nodes=9")...).endsWithCause(`1 test failed: .*has the nodes that the tester announced`).neverSays(`asked to fail`)
		w.matches("the first call's cause", w.metadata()["tests-call-1-cause"], `asked to fail`)
		w.matches("the first call's JUnit", w.artifact("junit_01.call1.xml"), `it failed as asked`)
		w.matches("the last call's JUnit", w.artifact("junit_01.xml"), `--num-nodes is 9`)

		// One of the failed tests is missing from the suite, as after a change of the tests' version.
		listed := w.artifact("failed-tests.json")
		w.write("_artifacts/failed-tests.json", "%s", strings.Replace(listed, `"tests": [`, `"tests": [{"name": "was renamed"},`, 1))
		w.start(testCall("--rerun-failed")...).endsWithCause(`The suite skipped or lacks 1 of the 2 failed tests, such as "was renamed"`).says(`Tests: 1 passed, 0 failed`)
		w.matches("the failed tests", w.artifact("failed-tests.json"), `was renamed`)
		w.write("_artifacts/failed-tests.json", "%s", listed)

		w.start(testCall("--rerun-failed")...).passes().says(`Tests: 1 passed, 0 failed`)
		w.start(small("--up", "--test=kops", "--", "--rerun-failed")...).fails().says(`--rerun-failed: no test failed in the last call`).neverSays(`Up`)
	})
}

func TestAHangingTestIsNamed(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up", "--test=kops", "--", "--test-package-marker=stable.txt")...).passes()
		hang := []string{"--test=kops", "--", "--test-package-marker=stable.txt", "--parallel=2", "--focus-regex=hang", "--test-args=--misbehave=hang"}
		w.start(small(append([]string{"--deadline=40s", "--dump-timeout=1s"}, hang...)...)...).
			endsWithCause(`.*Test had been running for .*, and was in: A test that was asked to hang`)
		w.expectMetadata("failure-rule", "deadline")
		w.expectMetadata("failure-class", "test")
		w.start(small(append(append([]string{"--dump-timeout=1s"}, hang...), "--timeout=1s")...)...).fails().says(`\nCause: The suite reached Ginkgo's time limit`)

		w.check(os.Remove(w.artifactPath("hanging")))
		job := w.start(small(append([]string{"--down"}, hang...)...)...)
		job.until("the test hung", func() bool { _, err := os.Stat(w.artifactPath("hanging")); return err == nil })
		job.signal(syscall.SIGTERM).endsWithCause(`.*was in: A test that was asked to hang`)
		w.expectClean()
	})
}

func TestAClusterThatBreaksDuringTheTestsIsTheCause(t *testing.T) {
	scenario(t, with(), func(w *world) {
		script := w.write("e2e.sh", "#!/bin/sh\necho testing\nuntil [ -e broken ]; do sleep 0.1; done\necho 'the pod was not admitted'\nexit 1\n")
		job := w.start(small("--up", "--down", "--test=exec", "--", script)...).await(`(?m)^testing$`)
		w.Faults.Add(fault.WebhookNoEndpoints, 0)
		w.start("sh", "-c", "until kubectl get validatingwebhookconfigurations -o name | grep -q .; do sleep 0.2; done").passes()
		w.write("broken", "")
		job.expectCause("Up !Test Down", "webhook-unreachable", `^The cluster was broken when the tests ended`, `symptom`, `the pod was not admitted`)
		w.expectMetadata("failure-class", "cluster")
	})
}

func TestADiskThatFillsDuringTestIsNamed(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		scratch("size=8m", artifactsDir)(w)
		script := w.write("e2e.sh", "#!/bin/sh\ncat /dev/zero >\"$ARTIFACTS/large\"\nexit 0\n")
		w.start(small("--up", "--down", "--test=exec", "--", script)...).expectCause("Up !Test Down", "disk", `artifacts in \S+ is full`)
		w.expectClean()
	})
}

func TestKubernetesOwnSuite(t *testing.T) {
	long(t)
	needs(t, func(b *tools.Cache) { b.Conformance = true })
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		// With this kubectl, the api-versions test always fails, and the version test fails once.
		kubectl := w.write("kubectl.sh", `#!/bin/sh
case "$*" in
*api-versions*) echo v2; exit ;;
*version*) mkdir %s/tried 2>/dev/null && exit 1 ;;
esac
exec %s "$@"
`, w.work, toolCache.Conda("kubectl"))
		flags := []string{"--flake-attempts=2", "--test-args=--kubectl-path=" + kubectl}
		w.start(testCall(append(flags, "--focus-regex=Kubectl (api-versions|version|cluster-info should check if Kubernetes)")...)...).
			endsWithCause(`1 test failed: \[sig-cli\] Kubectl client Kubectl api-versions`).
			says(`Tests: 1 passed, 1 failed, 1 flaked, \d{4} skipped`, `No v1 in kubectl api-versions \(\S*kubectl/kubectl.go:\d+\)`, `  Flaked:\n.*Kubectl version`)
		w.expectCounts("1", "1", "1")
		w.start(testCall("--rerun-failed")...).passes().says(`Tests: 1 passed, 0 failed, 0 flaked`, `Slowest:\n.*Kubectl api-versions`)
		w.start(testCall("--focus-regex=Nonesuch")...).endsWithCause(`No test ran: --focus-regex 'Nonesuch' matches none of the \d{4} tests`)
		w.expectCounts("0", "0", "0")
	})
}
