package aws

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

func TestResolvedAndRefreshedCredentialsAreMasked(t *testing.T) {
	// The program's credentials have expired, so the SDK asks again, and gets others.
	const program = `#!/bin/sh
echo "{\"Version\": 1, \"AccessKeyId\": \"id\", \"SecretAccessKey\": \"made-up-$$\", \"SessionToken\": \"for-now-$$\", \"Expiration\": \"2001-01-01T00:00:00Z\"}"
`
	dir := t.TempDir()
	for name, text := range map[string]string{"program": program, "config": "[default]\ncredential_process = sh " + filepath.Join(dir, "program")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "none"))
	cfg, err := loadConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		found, err := cfg.Credentials.Retrieve(t.Context())
		if got := redact.New(nil).String(found.SecretAccessKey + " " + found.SessionToken); got != "[redacted] [redacted]" || err != nil {
			t.Errorf("got %q: %v", got, err)
		}
	}
}
