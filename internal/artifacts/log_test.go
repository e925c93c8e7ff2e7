package artifacts

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestToolLogOnAnUnreadPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kops.log")
	if err := syscall.Mkfifo(path, 0o644); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()

	lines, seen := bytes.Repeat([]byte("deleting\tok\n"), 100_000), 0
	log := (&Dir{}).OpenLog(path, "kops delete cluster")
	_, _ = log.Writer(func(batch []byte) { seen += len(batch) }).Write(lines)
	log.Close()
	if got, err := io.ReadAll(pipe); err != nil || seen != len(lines) || !bytes.HasSuffix(got, lines) {
		t.Errorf("of %d bytes, %d were seen and %d read afterwards: %v", len(lines), seen, len(got), err)
	}
}
