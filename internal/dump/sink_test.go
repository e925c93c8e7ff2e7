package dump

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

func TestSink(t *testing.T) {
	dir, source := t.TempDir(), filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(source, []byte(strings.Repeat("early line\n", 100)+"the end\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	newSink := func() *sink {
		return &sink{dir: dir, room: 25, redactor: func() *redact.Redactor { return redact.New(nil) }}
	}
	out := newSink()
	err := out.copy(t.Context(), "node/log", source)
	// A second dump that gets nothing must not empty the first one's file.
	failed := newSink().write("node/log", func(io.Writer) error { return errors.New("gone") })
	got, _ := os.ReadFile(filepath.Join(dir, "node", "log"))
	if err != nil || failed == nil || string(got) != "early line\nthe end\n" || !out.cut || out.files[0] != (File{"node/log", 19, true}) {
		t.Errorf("got %q and %+v: %v, %v", got, out.files, err, failed)
	}
}
