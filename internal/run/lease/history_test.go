package lease

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/lease/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
)

func TestHistoryFormat(t *testing.T) {
	for content, want := range map[string]error{
		`{"format": 1, "projects": {"p": "held"}}`:     boskos.ErrLost,
		`{"format": 1, "projects": {"p": "released"}}`: ErrReleased,
		`{"format": 1, "projects": {"q": "held"}}`:     nil,
		`{"format": 2, "projects": {}}`:                boskos.ErrLost,
		`{"form`:                                       boskos.ErrLost,
	} {
		h := history{path: filepath.Join(t.TempDir(), "leases.json"), recordedProject: "p"}
		if err := safefile.Write(h.path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := h.checkUsable("p"); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", content, err, want)
		}
	}
}
