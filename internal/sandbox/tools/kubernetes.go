package tools

import (
	"context"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// OlderKubernetesVersion is the version from which a cluster can be upgraded to KubernetesVersion.
const OlderKubernetesVersion = "1.33.4"

var olderKubernetes = tool{"kubernetes-" + OlderKubernetesVersion, "under a minute", func(ctx context.Context, dir string) error {
	return installKubernetes(ctx, dir, OlderKubernetesVersion)
}}

// versionText matches a version by itself or as a directory in a URL.
var versionText = regexp.MustCompile(`(?:^|/)v?(1\.(\d+)\.\d+(?:[-+][^/]*)?)(?:$|/)`)

// VersionIn returns the version of Kubernetes in text, without a "v", or "". text is a version or a URL.
func VersionIn(text string) string {
	m := versionText.FindStringSubmatch(strings.ReplaceAll(text, "%2B", "+"))
	if m == nil {
		return ""
	}
	return m[1]
}

// minorOf returns the minor number of the version in text, or 0.
func minorOf(text string) (minor int) {
	if m := versionText.FindStringSubmatch(text); m != nil {
		minor, _ = strconv.Atoi(m[2]) // An overflow gives the largest number.
	}
	return minor
}

// KubernetesFor returns the version in the cache that stands in for the one that text names. text is a version or a URL.
func (c Cache) KubernetesFor(text string) string {
	if minor := minorOf(text); c.OlderKubernetes && minor > 0 && minor <= minorOf(OlderKubernetesVersion) {
		return OlderKubernetesVersion
	}
	return KubernetesVersion
}

func (c Cache) kubernetesDir(version string) string {
	if version == OlderKubernetesVersion {
		return filepath.Join(c.Dir, olderKubernetes.name)
	}
	return filepath.Join(c.Dir, conda.name)
}

// Kubernetes is the path of kubectl or a Kubernetes server, of a version that KubernetesFor returns.
func (c Cache) Kubernetes(version, program string) string {
	return filepath.Join(c.kubernetesDir(version), "bin", program)
}

// ClientPackage is the path of a tarball laid out like the client package of a version that KubernetesFor returns.
func (c Cache) ClientPackage(version string) string {
	return filepath.Join(c.kubernetesDir(version), clientPackage)
}
