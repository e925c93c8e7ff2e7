package structure

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// fakeGo prints $FIRST on its first call and $LATER on the others, and fails unless that starts with "ok".
const fakeGo = `#!/bin/sh
output=$FIRST
[ -e calls ] && output=$LATER
echo call >>calls
echo "$output"
case "$output" in ok*) ;; *) exit 1 ;; esac
`

func TestMakeFuzzRetriesOnlyGosOwnDeadlineError(t *testing.T) {
	const (
		passed   = "ok  \texample\t3s"
		deadline = "--- FAIL: FuzzOne (3.98s)\n    context deadline exceeded\nFAIL"
		finding  = "--- FAIL: FuzzOne (0.01s)\n        one_test.go:9: context deadline exceeded\nFAIL"
	)
	makefile, err := filepath.Abs("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, first, later string
		wantCalls          int
		wantPass           bool
	}{
		{"both targets pass", passed, passed, 2, true},
		{"the deadline error once", deadline, passed, 3, true},
		{"the deadline error twice", deadline, deadline, 2, false},
		{"a finding", finding, passed, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, text := range map[string]string{"go": fakeGo, "one_test.go": "func FuzzOne\nfunc FuzzTwo\n"} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			command := exec.CommandContext(t.Context(), "make", "-C", dir, "-f", makefile, "fuzz")
			command.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "FIRST=" + c.first, "LATER=" + c.later}
			output, runErr := command.CombinedOutput()
			calls, err := os.ReadFile(filepath.Join(dir, "calls"))
			if got := strings.Count(string(calls), "\n"); err != nil || got != c.wantCalls || (runErr == nil) != c.wantPass {
				t.Errorf("make called go %d times (%v) and ended with %v; want %d times, and pass = %t\n%s", got, err, runErr, c.wantCalls, c.wantPass, output)
			}
		})
	}
}
