package login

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
		if err := GenerateKey(path); err != nil {
			t.Fatal(err)
		}
	}
	want, err := PublicKey(mine, "")
	if err != nil || GenerateKey(mine) != nil || os.WriteFile(public, []byte("\ufeff "+strings.TrimSpace(string(want))+" me@host \r\n"), 0o600) != nil {
		t.Fatal(err)
	}
	if got, err := PublicKey(mine, public); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := PublicKey(other, public); err == nil || !strings.Contains(err.Error(), "not a pair") {
		t.Errorf("got %v", err)
	}
	if _, err := PublicKey("/dev/zero", ""); err == nil || !strings.Contains(err.Error(), "over 64 KiB") {
		t.Errorf("got %v", err)
	}
}
