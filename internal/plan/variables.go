package plan

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Variables are what kops and every other program of the run get on top of the caller's
// environment: the deployer's own, then --env. project is that of Resolved.
func (p *Plan) Variables(rec record.Record, project string, version kops.Version) environ.Env {
	var env environ.Env
	set := func(name, value string) {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	set("CLUSTER_NAME", p.Name)
	set("KOPS", rec.KopsPath)
	set("KOPS_BASE_URL", p.NodeupURL(rec))
	set("KOPS_ARCH", cmp.Or(p.Environ.Get("KOPS_ARCH"), strings.TrimPrefix(p.TargetBuildArch, "linux/")))
	set("GCP_PROJECT", cmp.Or(project, rec.Project))
	set("PROJECT", cmp.Or(project, rec.Project))
	set("KOPS_RUN_TOO_NEW_VERSION", "1")
	set("KUBE_SSH_KEY_PATH", rec.SSHPrivateKey)
	set("KUBE_SSH_USER", rec.SSHUser)
	if p.Environ.Get("OTEL_EXPORTER_OTLP_TRACES_FILE", "OTEL_EXPORTER_OTLP_FILE", "OTEL_EXPORTER_OTLP_TRACES_DIR", "OTEL_EXPORTER_OTLP_DIR") == "" {
		set("OTEL_EXPORTER_OTLP_TRACES_DIR", filepath.Join(p.Artifacts, artifacts.Traces))
	}
	env = env.With(slices.DeleteFunc(slices.Clone(p.Env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		_, ours := env.Lookup(name)
		return ours && value == ""
	})...)

	// These already take --env into account.
	set("KUBECONFIG", p.Kubeconfig)
	set("KOPS_STATE_STORE", rec.StateStore)
	set("S3_ENDPOINT", kops.S3Endpoint(p.Environ.Get("S3_ENDPOINT")))
	features := version.FeatureFlags()
	if given := p.Environ.Get("KOPS_FEATURE_FLAGS"); given != "" {
		features = append(features, given)
	}
	set("KOPS_FEATURE_FLAGS", strings.Join(features, ","))
	set(release.MirrorsVariable, strings.TrimSpace(p.Environ.Get(release.MirrorsVariable)+" "+strings.Join(p.Mirror, " ")))
	if p.AllowMissingChecksum {
		set(release.MissingChecksumVariable, "true")
	}
	return env.With()
}

// NodeupURL is where machines fetch kops' node binaries. It is a gs:// URL if they can use their own credentials.
func (p *Plan) NodeupURL(rec record.Record) string {
	url := cmp.Or(rec.NodeupURL, rec.Kops.BaseURL, p.Environ.Get("KOPS_BASE_URL"))
	version, err := kops.ParseVersion(path.Base(url))
	if object, ok := strings.CutPrefix(url, gcsOverHTTPS); ok && p.Traits.NodesReadGS && err == nil && version.ReadsGS() {
		return "gs://" + object
	}
	return url
}
