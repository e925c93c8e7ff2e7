package deployer

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// variables are what kops and everything else that the run starts get on top of
// the caller's environment: the deployer's own, then --env.
func (p *plan) variables(rec record.Record, version kops.Version) environ.Env {
	var env environ.Env
	set := func(name, value string) {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	set("CLUSTER_NAME", p.name)
	set("KOPS", rec.KopsPath)
	set("KOPS_BASE_URL", p.nodeupURL(rec))
	set("KOPS_ARCH", cmp.Or(p.env.Get("KOPS_ARCH"), strings.TrimPrefix(p.TargetBuildArch, "linux/")))
	set("GCP_PROJECT", cmp.Or(p.project(), rec.Project))
	set("PROJECT", cmp.Or(p.project(), rec.Project))
	set("KOPS_RUN_TOO_NEW_VERSION", "1")
	set("KUBE_SSH_KEY_PATH", rec.SSHPrivateKey)
	set("KUBE_SSH_USER", rec.SSHUser)
	if p.env.Get("OTEL_EXPORTER_OTLP_TRACES_FILE", "OTEL_EXPORTER_OTLP_FILE", "OTEL_EXPORTER_OTLP_TRACES_DIR", "OTEL_EXPORTER_OTLP_DIR") == "" {
		set("OTEL_EXPORTER_OTLP_TRACES_DIR", filepath.Join(p.artifacts, "otlp"))
	}
	env = env.With(slices.DeleteFunc(slices.Clone(p.Env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		_, ours := env.Lookup(name)
		return ours && value == ""
	})...)

	// These already take --env into account.
	set("KUBECONFIG", p.kubeconfig)
	set("KOPS_STATE_STORE", rec.StateStore)
	set("KOPS_FEATURE_FLAGS", strings.Join(slices.DeleteFunc(append(version.FeatureFlags(), p.env.Get("KOPS_FEATURE_FLAGS")), isEmpty), ","))
	set(downloads.MirrorsVariable, strings.TrimSpace(p.env.Get(downloads.MirrorsVariable)+" "+strings.Join(p.Mirror, " ")))
	return env.With()
}

// nodeupURL is where machines fetch kops' node binaries. On GCE they use their own credentials if they can.
func (p *plan) nodeupURL(rec record.Record) string {
	url := cmp.Or(rec.NodeupURL, rec.Kops.BaseURL, p.env.Get("KOPS_BASE_URL"))
	version, err := kops.ParseVersion(path.Base(url))
	if object, ok := strings.CutPrefix(url, gcsOverHTTPS); ok && p.gce != nil && err == nil && version.ReadsGS() {
		return "gs://" + object
	}
	return url
}

// export sets the variables in this process. kubetest2 has no other way to hand
// them to a tester, and it makes the deployer's own AWS calls use kops' identity.
func (r *run) export() error {
	// kops would take it for the account of an old form of state store.
	if err := os.Unsetenv("AZURE_STORAGE_ACCOUNT"); err != nil {
		return err
	}
	for _, entry := range r.kops().Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("setting %s: %w", name, err)
		}
	}
	return nil
}

// writeEnvFile writes --env-file, if it is given. Among the artifacts, it gets no secret.
func (r *run) writeEnvFile() error {
	if r.EnvFile == "" {
		return nil
	}
	env := environ.Env(r.kops().Env)
	if isWithin(r.EnvFile, r.artifacts) {
		env = env.Without(redact.IsSecret)
	}
	var text strings.Builder
	for _, entry := range env {
		text.WriteString(shell.Assignment(entry) + "\n")
	}
	if err := safefile.Write(r.EnvFile, []byte(text.String()), 0o600); err != nil {
		return fmt.Errorf("--env-file: %w", err)
	}
	return nil
}
