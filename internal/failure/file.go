package failure

import (
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// fileName is the file in the run directory through which a tester passes its causes to the deployer.
const fileName = "tester-causes.json"

// Save writes causes to dir, for the parent process. If that fails, the parent falls back on the error's text.
func Save(dir string, causes []Cause) {
	if len(causes) > 0 {
		_ = safefile.WriteJSON(filepath.Join(dir, fileName), causes, 0o600)
	}
}

// Take returns the causes that a child process saved in dir, and removes them.
func Take(dir string) (causes []Cause) {
	path := filepath.Join(dir, fileName)
	_ = safefile.ReadJSON(path, &causes) // Most testers save none.
	_ = os.Remove(path)
	return causes
}
