package driver

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestWhatATesterLeavesDecidesTheCause(t *testing.T) {
	const (
		ginkgo = `echo '<testsuite name="S"><property name="SuiteSucceeded"/><property name="FocusStrings" value="z"/>`
		end    = `</testsuite>' >"$ARTIFACTS/junit_01.xml"`
		none   = ginkgo + `<testcase name="[It] a"><skipped/></testcase>` + end
		failed = ginkgo + `<testcase name="[It] z"><failure>no</failure></testcase>` + end + "; exit 1"
	)
	bin := t.TempDir()
	for _, name := range []string{"sh", "kops"} {
		if err := os.WriteFile(filepath.Join(bin, "kubetest2-tester-"+name), []byte("#!/bin/sh\n[ \"$1\" = --help ] || eval \"$SCRIPT\"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for _, c := range []struct {
		args, script string
		broken       error
		exit         int
		calls, says  string
	}{
		{"--test=sh", none, nil, 1, "init dump finish", `Cause: No test ran: the focus 'z' matches none of the 1 test`},
		{"--test=sh --allow-no-tests", none, nil, 0, "init publish finish", `Tests: 0 passed, 0 failed, 0 flaked, 1 skipped`},
		{"--test=sh", failed, nil, 1, "init recheck dump finish", `Cause: 1 test failed: z`},
		{"--test=sh", failed, errors.New("node n1 went away"), 1, "init recheck dump finish", `Cause: The cluster was broken when the tests ended.*node n1 went away`},
		{"--up --test=kops -- --focus-regex=a|b", failed, nil, 1, "init up recheck dump finish", `\n +kubetest2 x --test=kops -- '--focus-regex=a\|b' --rerun-failed\n`},
		{"--up --test=kops -- --rerun-failed", "", nil, 2, "", `--rerun-failed: \S+failed-tests.json does not exist`},
		{"--test=kops -- --rerun-failed", "", nil, 2, "", `failed-tests.json does not exist`},
		{"--test=sh --post-test-cmd=false", "", nil, 1, "init dump finish", `Cause: The command false exited with status 1`},
	} {
		t.Chdir(t.TempDir())
		t.Setenv("ARTIFACTS", "")
		t.Setenv("SCRIPT", c.script)
		d := &scripted{broken: c.broken}
		var out strings.Builder
		exit := Main("x", d.new, strings.Fields(c.args), &out, &out)
		if exit != c.exit || strings.Join(d.calls, " ") != c.calls || !regexp.MustCompile(c.says).MatchString(out.String()) {
			t.Errorf("%s: exit %d after %q, want %d after %q and %s\n%s", c.args, exit, d.calls, c.exit, c.calls, c.says, &out)
		}
	}
}
