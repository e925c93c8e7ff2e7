package deployer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// checkFiles finds out now about the files that would fail the run later.
func (r *run) checkFiles(context.Context) error {
	if err := os.MkdirAll(filepath.Dir(r.kubeconfig), 0o755); err != nil {
		return fmt.Errorf("KUBECONFIG: %w", err)
	}
	if err := checkKubeconfig(r.kubeconfig); err != nil {
		return fmt.Errorf("KUBECONFIG: kops could not add the cluster to %s; mend it, or name another file: %w", r.kubeconfig, err)
	}
	if r.TemplatePath != "" {
		if _, err := os.Stat(r.TemplatePath); err != nil {
			return fmt.Errorf("--template-path: %w", err)
		}
	}
	if r.EnvFile != "" {
		if err := safefile.CanWrite(r.EnvFile); err != nil {
			return fmt.Errorf("--env-file: %w", err)
		}
	}
	return nil
}

func checkKubeconfig(path string) error {
	if _, err := clientcmd.LoadFromFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefile.CanWrite(path) // kops puts a lock file beside it.
}
