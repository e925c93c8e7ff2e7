package dump

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMachinesThatKopsMissed(t *testing.T) {
	const refused, denied = "ssh: connect to host 10.0.0.7 port 22: Connection refused", "me@10.0.0.8: Permission denied (publickey)."
	const newHost = "Warning: Permanently added '10.0.0.8' (ED25519) to the list of known hosts.\r\n"
	dir := t.TempDir()
	for name, files := range map[string][2]string{
		"10.0.0.7":     {refused + "\r\n", refused + "\r\n"},
		"10.0.0.8":     {newHost + denied + "\r\n", denied + "\r\n"},
		"i-died-later": {"kubelet started\n", refused + "\n"},
		"i-quotes-it":  {refused + "\nkubelet started\n", refused + "\n"},
	} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
		for i, file := range []string{"journal.log", "etchosts"} {
			if err := os.WriteFile(filepath.Join(dir, name, file), []byte(files[i]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	got, err := missedByKops(dir, "W0801 dumper.go:1] could not dump node i-1: connecting: timeout\nW0801 dumper.go:1] could not dump node 2001:db8::1: reset\n")
	want := []Failure{
		{Machine: "i-1", Reason: "connecting: timeout"}, {Machine: "2001:db8::1", Reason: "reset"},
		{Machine: "10.0.0.7", Reason: refused}, {Machine: "10.0.0.8", Reason: denied},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*")); len(left) != 2 || filepath.Base(left[0]) != "i-died-later" {
		t.Errorf("%q are left", left)
	}
}
