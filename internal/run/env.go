package run

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/shell"
)

// Export sets the cluster's variables in this process. kubetest2 has no other way to pass
// them to a tester, and it makes the deployer's own cloud calls use the same identity as kops.
func (s *State) Export() error {
	// If this is set, kops treats it as the account of an old form of state store.
	err := os.Unsetenv("AZURE_STORAGE_ACCOUNT")
	env := environ.Env(s.Kops.Client().Env)
	if env.Get("KOPS_BASE_URL") == "" { // The kops before an upgrade may have had one.
		err = errors.Join(err, os.Unsetenv("KOPS_BASE_URL"))
	}
	return errors.Join(err, Setenv(env))
}

// Setenv sets variables in this process.
func Setenv(env environ.Env) error {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %s: %w", name, err)
		}
	}
	return nil
}

// WriteEnvFile writes --env-file, if it is given. It leaves secrets out of a file that is among the artifacts.
func (s *State) WriteEnvFile() error {
	path := s.Plan.EnvFile
	if path == "" {
		return nil
	}
	env := environ.Env(s.Kops.Client().Env)
	if s.Plan.IsArtifact(path) {
		env = env.Without(redact.IsSecret)
	}
	var text strings.Builder
	for _, entry := range env {
		text.WriteString(shell.Assignment(entry) + "\n")
	}
	if err := safefile.Write(path, []byte(text.String()), 0o600); err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	return nil
}
