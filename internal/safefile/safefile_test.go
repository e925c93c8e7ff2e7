package safefile

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFIFOIsRefusedAndThenReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sweep.json")
	if err := syscall.Mkfifo(path, 0o644); err != nil {
		t.Fatal(err)
	}
	var got string
	if err := ReadJSON(path, &got); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
	if err := WriteJSON(path, "written", 0o644); err != nil {
		t.Fatal(err)
	}
	if err := ReadJSON(path, &got); err != nil || got != "written" {
		t.Errorf("got %q, %v", got, err)
	}
}
