package sshkey

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPublic(t *testing.T) {
	dir := t.TempDir()
	mine, other, public := filepath.Join(dir, "mine"), filepath.Join(dir, "other"), filepath.Join(dir, "mine.pub")
	for _, path := range []string{mine, other} {
		if err := Generate(path); err != nil {
			t.Fatal(err)
		}
	}
	want, err := Public(mine, "")
	if err != nil || Generate(mine) != nil || os.WriteFile(public, []byte("\ufeff "+strings.TrimSpace(string(want))+" me@host \r\n"), 0o600) != nil {
		t.Fatal(err)
	}
	if got, err := Public(mine, public); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Public(other, public); err == nil || !strings.Contains(err.Error(), "not a pair") {
		t.Errorf("got %v", err)
	}
	if _, err := Public("/dev/zero", ""); err == nil || !strings.Contains(err.Error(), "over 64 KiB") {
		t.Errorf("got %v", err)
	}
}
