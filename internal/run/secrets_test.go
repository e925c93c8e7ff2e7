package run

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
)

func TestMaskingChangesOnlyTheRunsOwnFiles(t *testing.T) {
	const content = "password: hunter22\n"
	for name, c := range map[string]struct{ variable, want string }{
		"an artifact":               {"UNUSED", "password: " + redact.Mask + "\n"},
		"a file in the user's home": {"HOME", content},
		"the user's kubeconfig":     {"KUBECONFIG", content},
	} {
		t.Run(name, func(t *testing.T) {
			artifacts := t.TempDir()
			file := filepath.Join(artifacts, "file")
			var secrets Secrets
			secrets.Begin(environ.Env{c.variable + "=" + file}, artifacts, "")
			// The kernel's clock for files is coarse.
			later := time.Now().Add(time.Second)
			if err := errors.Join(os.WriteFile(file, []byte(content), 0o600), os.Chtimes(file, later, later)); err != nil {
				t.Fatal(err)
			}
			secrets.Finish(t.Context())
			got, err := os.ReadFile(file)
			if err != nil || string(got) != c.want {
				t.Errorf("the file holds %q (%v), want %q", got, err, c.want)
			}
		})
	}
}
