package artifacts

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

func TestMaskingChangesOnlyTheRunsOwnFiles(t *testing.T) {
	const content = "password: hunter22\n"
	for name, c := range map[string]struct{ file, variable, want string }{
		"an artifact":               {"a", "UNUSED", "password: " + redact.Mask + "\n"},
		"a file in the user's home": {"a", "HOME", content},
		"the user's kubeconfig":     {"a", "KUBECONFIG", content},
		"the report":                {"steps.json", "UNUSED", content},
	} {
		t.Run(name, func(t *testing.T) {
			dir := Dir{Path: t.TempDir(), HasReport: true}
			file := filepath.Join(dir.Path, c.file)
			dir.BeginMasking(environ.Env{c.variable + "=" + file}, "")
			// The kernel's clock for files is coarse.
			later := time.Now().Add(time.Second)
			if err := errors.Join(os.WriteFile(file, []byte(content), 0o600), os.Chtimes(file, later, later)); err != nil {
				t.Fatal(err)
			}
			dir.FinishMasking(t.Context())
			got, err := os.ReadFile(file)
			if err != nil || string(got) != c.want {
				t.Errorf("the file holds %q (%v), want %q", got, err, c.want)
			}
		})
	}
}
