package redact

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

const maxCredentialsFile = 1 << 20

// AddEnv makes known the secrets that a program with this environment is given: those in its variables, in the
// files that the variables name, and in the files where the clouds' SDKs look by default.
func AddEnv(env environ.Env) {
	process.addVariables(env)
	if home := env.Get("HOME"); home != "" {
		AddFile(filepath.Join(home, ".aws", "credentials"))
		AddFile(filepath.Join(home, ".config", "gcloud", "application_default_credentials.json"))
	}
	for _, entry := range env {
		name, path, _ := strings.Cut(entry, "=")
		if namesSecretFile(name) {
			AddFile(path)
		}
	}
}

func namesSecretFile(name string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(name, "_FILE"), "_PATH")
	isPublic := strings.Contains(name, "PUBLIC")
	return stem != name && IsSecret(stem) && !isPublic || name == "GOOGLE_APPLICATION_CREDENTIALS"
}

// AddFile is AddEntry for a file. It ignores one that it cannot read, which no program of the run can read either.
func AddFile(path string) {
	file, err := safefile.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxCredentialsFile)) // What was read still counts.
	AddEntry("", data)
}
