package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
)

// trustBundles are where Linux distributions keep the system's certificate authorities.
var trustBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// prepareSystem points DNS and the trusted CAs at the sandbox, gives commands their
// own home directory, and hides the user's real credentials.
func (s *Sandbox) prepareSystem(authority pki.Pair) error {
	var errs []error
	cover := func(name, content string, targets ...string) {
		file := filepath.Join(s.Dir, name)
		errs = append(errs, safefile.Write(file, []byte(content), 0o644))
		for _, target := range targets {
			errs = append(errs, isolate.Cover(target, file))
		}
	}
	cover("resolv.conf", "nameserver "+dnsd.ResolverAddress+"\n", "/etc/resolv.conf")
	cover("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n", "/etc/nsswitch.conf")
	cover("ca.crt", string(authority.Cert), trustBundles...)
	cover("home/.aws/credentials", fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", moto.AccessKey, moto.SecretKey))
	cover("home/.terraformrc", fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", s.config.Tools.TerraformProviders()))

	outside := environ.Env(os.Environ())
	empty := filepath.Join(s.Dir, "empty")
	errs = append(errs, os.Mkdir(empty, 0o755), os.Mkdir(filepath.Join(s.Dir, "tmp"), 0o755))
	for _, private := range []string{".aws", ".kube", ".azure", ".config/gcloud"} {
		errs = append(errs, isolate.Cover(filepath.Join(outside.Get("HOME"), private), empty))
	}
	bin := filepath.Join(s.Dir, "bin")
	errs = append(errs, os.Mkdir(bin, 0o755), os.Symlink(s.config.Tools.Conda("kubectl"), filepath.Join(bin, "kubectl")))

	s.Env = outside.Without(leadsOutside).With(
		"HOME="+filepath.Join(s.Dir, "home"), "TMPDIR="+filepath.Join(s.Dir, "tmp"),
		"PATH="+strings.Join(slices.Concat(s.config.Path, []string{bin, outside.Get("PATH")}), string(filepath.ListSeparator)),
		"SSL_CERT_FILE="+filepath.Join(s.Dir, "ca.crt"), "AWS_EC2_METADATA_DISABLED=true")
	s.Env = s.Env.With(azure.Variables...)
	if s.DigitalOcean != nil { // With S3_ENDPOINT, kops takes every bucket for a Space.
		s.Env = s.Env.With(oceanVariables...)
	}
	// The sandbox's own servers inherit this process's environment.
	for _, entry := range outside {
		if name, _, _ := strings.Cut(entry, "="); leadsOutside(name) && name != isolate.StageVariable {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	return errors.Join(append(errs, os.Setenv("AWS_EC2_METADATA_DISABLED", "true"))...)
}

// leadsOutside reports whether a variable could point a command at the user's real accounts or files.
func leadsOutside(name string) bool {
	prefixes := []string{"AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "DIGITALOCEAN_", "S3_", "XDG_", "TF_", "STORAGE_EMULATOR_HOST", "SSL_CERT_", "KUBECONFIG", "SSH_AUTH_SOCK", isolate.StageVariable}
	return strings.HasSuffix(strings.ToUpper(name), "_PROXY") ||
		slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
