package driver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesAreRefusedBeforeAnyVerb(t *testing.T) {
	w := newWorld(t, "")
	if err := os.WriteFile("ok.sh", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"--up|--dry-run|--test=kop":                              "did you mean --test=kops?",
		"--up|--dry-run|--test=exec":                             "--test=exec has no command",
		"--up|--dry-run|--test=exec|--| ":                        "--test=exec has no command",
		"--up|--down|--|--focus-regex=x":                         "add --test=kops",
		"--up|--pre-test-cmd=kubectl get nodes":                  "as in kubectl,get,nodes",
		"--up|--post-test-cmd=sh|--post-test-cmd=-c":             "each use of the flag is one command",
		`--up|--pre-test-cmd=sh,-c,echo "hi"`:                    "separate the words with commas",
		"--up|--pre-test-cmd=./missing.sh":                       "./missing.sh, the first command after Up, cannot be run",
		"--up|--test=kops|--focus-regex=x":                       "it goes after --",
		"--up|--dry-run|--test=exec|--|kubectl get nodes":        "leave out the quotes",
		"--up|--test=exec|--|ok.sh":                              "write ./ok.sh",
		"--up|--down|--upgrade-kubernetes-version=":              "Error: --upgrade-kubernetes-version is empty",
		"--upgrade-kops-version=|--upgrade-kops-version-marker=": "--upgrade-kops-version-marker is empty",
		"--up|--zones=us-east-1a":                                "it goes in --create-args",
	} {
		exit, calls, out := w.run(strings.Split(line, "|")...)
		if exit != exitUsage || calls != "" || !strings.Contains(out, want) {
			t.Errorf("%s: exit %d after %q, want %q in:\n%s", line, exit, calls, want, out)
		}
	}
}

func TestAMistakeDoesNotKeepAClusterRunning(t *testing.T) {
	for _, c := range []struct {
		line, says string
		exit       int
	}{
		{"--|--parallel=2", "the arguments after -- are not used", 0},
		{"--pre-test-cmd=echo hi", `Error: --pre-test-cmd: "echo hi" is no program`, exitFailed},
		{"--test=kops|--|--no-such-flag", "Error: --test=kops: unknown flag", exitFailed},
		{"--test=sh|--upgrade-kubernetes-version=", "Error: --upgrade-kubernetes-version is empty", exitFailed},
		{"--test=missing", "Error: --test=missing: there is no program", exitFailed},
		{"--test=sh|--artifacts=/dev/null/x", "Error: --artifacts: name a directory that can be written", exitFailed},
	} {
		t.Run(c.line, func(t *testing.T) {
			exit, calls, out := newWorld(t, "").run(strings.Split("--down|--skip-dump|"+c.line, "|")...)
			if exit != c.exit || calls != "down" || !strings.Contains(out, c.says) {
				t.Errorf("exit %d after %q, want %d and %q in:\n%s", exit, calls, c.exit, c.says, out)
			}
		})
	}
}

func TestThePlanHasTheTesterAndEachCommand(t *testing.T) {
	w := newWorld(t, "")
	w.write("my script", "")
	spaced := filepath.Join(w.home, "my script")
	_, _, out := w.run("--dry-run", "--pre-test-cmd=echo,a b", "--pre-test-cmd="+spaced, "--test=exec", "--", "true")
	want := "\nPreTestCmd:\n  echo 'a b'\n  '" + spaced + "'\n\nTest:\n  true\n"
	if !strings.Contains(out, want) {
		t.Errorf("got %q, want %q in it", out, want)
	}
}
