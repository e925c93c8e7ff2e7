package run

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// ApplyEnv gives this process --env, so that the deployer's own cloud calls use the same identity as kops.
func (s *State) ApplyEnv() error {
	// If this is set, kops treats it as the account of an old form of state store.
	return errors.Join(Unsetenv("AZURE_STORAGE_ACCOUNT"), Setenv(s.Plan.Env))
}

// Environ is the whole environment of a program that works with the cluster.
func (s *State) Environ() environ.Env {
	env := environ.Env(os.Environ()).With(s.Kops.Client().Env...)
	if s.Kubeconfig != "" {
		return env.With("KUBECONFIG=" + s.Kubeconfig)
	}
	return env
}

// Unsetenv removes variables from this process.
func Unsetenv(names ...string) error {
	for _, name := range names {
		if err := os.Unsetenv(name); err != nil {
			return fmt.Errorf("unsetting %s: %w", name, err)
		}
	}
	return nil
}

// Setenv sets variables in this process.
func Setenv(env []string) error {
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
