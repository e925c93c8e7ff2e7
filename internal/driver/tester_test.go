package driver

import (
	"regexp"
	"strings"
	"testing"
)

func TestWhatATesterLeavesDecidesTheCause(t *testing.T) {
	const (
		ginkgo = `echo '<testsuite name="S"><property name="SuiteSucceeded"/><property name="FocusStrings" value="z"/>`
		end    = `</testsuite>' >"$ARTIFACTS/junit_01.xml"`
		none   = ginkgo + `<testcase name="[It] a"><skipped/></testcase>` + end
		hidden = ginkgo + `<testcase name="[It] z"><failure>no</failure></testcase>` + end
		failed = hidden + "; exit 1"
		cut    = `echo '<testsuite><testcase name="a"/>' >"$ARTIFACTS/junit_01.xml"`
		breaks = `echo '{"failures": [{"type": "Node", "name": "n1", "message": "node n1 went away"}]}' >"$HOME/broken"; `
	)
	for _, c := range []struct {
		args, script string
		exit         int
		calls, says  string
	}{
		{"--test=sh", none, 1, "test dump", `Cause: No test ran: the focus 'z' matches none of the 1 test`},
		{"--test=sh --allow-no-tests", none, 0, "test publish", `Tests: 0 passed, 0 failed, 0 flaked, 1 skipped`},
		{"--test=sh", failed, 1, "test recheck dump", `Cause: 1 test failed: z`},
		{"--test=sh", hidden, 1, "test recheck dump", `Cause: 1 test failed: z`},
		{"--test=sh --allow-no-tests", cut, 1, "test dump", `Cause: The tester exited 0, but .* junit_01.xml: it is cut off`},
		{"--test=sh", `echo '<testsuites/>' >"$ARTIFACTS/a.xml"`, 1, "test dump", `Cause: No test ran`},
		{"--test=exec --pre-test-cmd=kubetest2-tester-sh -- true", hidden, 0, "test publish", `Test: passed`},
		{"--test=sh", breaks + failed, 1, "test recheck dump", `Cause: The cluster was broken when the tests ended.*node n1 went away`},
		{"--test=sh", `rm "$HOME/run"; ` + failed, 1, "test", `Cause: The call lost its cluster c.k8s.local .*: it has been deleted`},
		{"--test=sh", `echo 2 >"$HOME/run"; ` + failed, 1, "test", `Cause: The call lost its cluster c.k8s.local .*: another cluster has replaced it, and run 2`},
		{
			"--up --test=kops -- --use-binaries-from-path --focus-regex=a|b", failed, 1, "up test recheck dump",
			`\n +kubetest2 kops .*/1.36.2 --test=kops -- \S+ '--focus-regex=a\|b' --rerun-failed\n`,
		},
		{"--up --test=kops -- --rerun-failed", "", 2, "", `--rerun-failed: \S+failed-tests.json does not exist`},
		{"--test=kops -- --rerun-failed", "", 2, "", `failed-tests.json does not exist`},
		{"--test=sh --post-test-cmd=false", "", 1, "test dump", `Cause: The command false exited with status 1`},
	} {
		t.Run(c.args, func(t *testing.T) {
			w := newWorld(t, "")
			t.Setenv("SCRIPT", c.script)
			exit, calls, out := w.run(strings.Fields(c.args)...)
			if exit != c.exit || calls != c.calls || !regexp.MustCompile(c.says).MatchString(out) {
				t.Errorf("exit %d after %q, want %d after %q and %s\n%s", exit, calls, c.exit, c.calls, c.says, out)
			}
		})
	}
}

func TestBackgroundProcessesEndBeforeDown(t *testing.T) {
	w := newWorld(t, "")
	// The server writes to the output that it has kept, and the test needs it to be alive long after its parent has ended.
	w.write("bin/server", prologue+`trap 'note stopped; exit' TERM
while :; do echo serving; touch "$HOME/alive"; sleep 0.1; done
`)
	w.write("bin/serve", "#!/bin/sh\nserver &\n")
	w.write("bin/use", prologue+`sleep 0.3; rm "$HOME/alive"; sleep 0.5
[ ! -e "$HOME/alive" ] || note used
sleep 600 &
`)
	exit, calls, out := w.run("--down", "--skip-dump", "--pre-test-cmd=serve", "--test=exec", "--", "use")
	if exit != 0 || calls != "used stopped down publish" {
		t.Errorf("exit %d after %q\n%s", exit, calls, out)
	}
}
