package driver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesAreRefusedBeforeAnyVerb(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("ok.sh", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"--up|--dry-run|--test=kop":                       "did you mean --test=kops?",
		"--up|--dry-run|--test=exec":                      "--test=exec has no command",
		"--up|--dry-run|--test=exec|--| ":                 "--test=exec has no command",
		"--up|--down|--|--focus-regex=x":                  "add --test=kops",
		"--up|--pre-test-cmd=kubectl get nodes":           "as in kubectl,get,nodes",
		"--up|--post-test-cmd=sh|--post-test-cmd=-c":      "each use of the flag is one command",
		`--up|--pre-test-cmd=sh,-c,echo "hi"`:             "separate the words with commas",
		"--up|--pre-test-cmd=./missing.sh":                "./missing.sh, the first command after Up, cannot be run",
		"--up|--test=kops|--focus-regex=x":                "it goes after --",
		"--up|--dry-run|--test=exec|--|kubectl get nodes": "leave out the quotes",
		"--up|--test=exec|--|ok.sh":                       "write ./ok.sh",
		"--up|--zones=us-east-1a":                         "it goes in --create-args",
	} {
		s := &scripted{}
		var out strings.Builder
		if exit := Main("x", s.new, strings.Split(line, "|"), &out, &out); exit != exitUsage || len(s.calls) > 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit %d after %q, want %q in:\n%s", line, exit, s.calls, want, &out)
		}
	}
}

func TestAMistakeDoesNotKeepAClusterRunning(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ARTIFACTS", "")
	for line, want := range map[string]int{"--down|--|--parallel=2": 0, "--down|--pre-test-cmd=echo hi": exitFailed} {
		s := &scripted{}
		var out strings.Builder
		if exit := Main("x", s.new, strings.Split(line, "|"), &out, &out); exit != want || strings.Join(s.calls, " ") != "init down finish" {
			t.Errorf("%s: exit %d after %q\n%s", line, exit, s.calls, &out)
		}
	}
}

func TestThePlanHasTheTesterAndEachCommand(t *testing.T) {
	spaced := filepath.Join(t.TempDir(), "my script")
	if err := os.WriteFile(spaced, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	Main("x", new(scripted).new, []string{"--dry-run", "--pre-test-cmd=echo,a b", "--pre-test-cmd=" + spaced, "--test=exec", "--", "true"}, &out, &out)
	if want := "\nPreTestCmd:\n  echo 'a b'\n  '" + spaced + "'\n\nTest:\n  kubetest2-tester-exec true\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
