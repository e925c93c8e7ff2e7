package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	gcs                = "https://storage.googleapis.com/"
	kubernetesHome     = "https://dl.k8s.io"
	kubernetesReleases = kubernetesHome + "/release"
	kopsHome           = "https://artifacts.k8s.io/binaries/kops"
	kopsStaging        = gcs + "k8s-staging-kops/kops/releases/"
)

// A Mirror says that the files under the URL From are also under To.
type Mirror struct {
	From, To string
}

// parseMirror reads FROM=TO.
func parseMirror(text string) (Mirror, error) {
	from, to, _ := strings.Cut(text, "=")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	if CheckURL(from) != nil || CheckURL(to) != nil {
		return Mirror{}, fmt.Errorf("%q is not two URLs: write it like %s=https://mirror.example/k8s", text, kubernetesHome)
	}
	return Mirror{From: from, To: to}, nil
}

func (m Mirror) apply(address string) (string, bool) {
	rest, ok := strings.CutPrefix(address+"/", strings.TrimRight(overHTTPS(m.From), "/")+"/")
	return strings.TrimSuffix(strings.TrimRight(overHTTPS(m.To), "/")+"/"+rest, "/"), ok
}

// publicMirrors map the usual address of a file to its other public ones.
var publicMirrors = []Mirror{
	{kubernetesReleases, "https://cdn.dl.k8s.io/release"},
	{kubernetesHome + "/ci", gcs + "k8s-release-dev/ci"},
}

// successors replace retired buckets, which may still serve outdated content.
var successors = []Mirror{
	{gcs + "kubernetes-release", kubernetesHome},
	{gcs + "kubernetes-release-dev", gcs + "k8s-release-dev"},
	{gcs + "kops-ci/markers", kopsStaging + "markers"},
	{gcs + "kops-ci/bin", kopsStaging},
}

var (
	oldKopsMarker = regexp.MustCompile(`^` + regexp.QuoteMeta(gcs+"kops-ci/bin/") + `([^/]+\.txt)$`)
	// GitHub has kops' releases too, under flat names.
	kopsReleaseFile = regexp.MustCompile(`^` + regexp.QuoteMeta(kopsHome) + `/([^/]+)/(\w+)/(\w+)/(\w+)$`)
)

func overHTTPS(address string) string {
	if rest, ok := strings.CutPrefix(address, "gs://"); ok {
		return gcs + rest
	}
	return address
}

// Current returns the address that serves a URL today: gs:// becomes https://,
// and a retired bucket becomes its successor.
func Current(address string) string {
	address = oldKopsMarker.ReplaceAllString(overHTTPS(address), kopsStaging+"markers/master/$1")
	for _, m := range successors {
		if moved, ok := m.apply(address); ok {
			return moved
		}
	}
	return address
}

// identity is the same for every public address of a file.
func identity(address string) string {
	address = Current(address)
	for _, m := range publicMirrors {
		if usual, ok := (Mirror{From: m.To, To: m.From}).apply(address); ok {
			return usual
		}
	}
	return address
}

// mirrorsOf lists where to read address from, best first. No retired bucket is among them.
func (t *transport) mirrorsOf(address string) []string {
	mirrorsOf := []string{Current(address), identity(address)}
	for _, m := range slices.Concat(publicMirrors, t.mirrors) {
		for _, known := range append(slices.Clone(mirrorsOf), overHTTPS(address)) {
			if other, ok := m.apply(known); ok {
				mirrorsOf = append(mirrorsOf, other)
			}
		}
	}
	return unique(mirrorsOf)
}

// mirrorsOfFile adds the places that are good for a file of one version, but not for a marker.
func (t *transport) mirrorsOfFile(address string) []string {
	mirrorsOf := t.mirrorsOf(address)
	if m := kopsReleaseFile.FindStringSubmatch(mirrorsOf[0]); m != nil {
		mirrorsOf = append(mirrorsOf, fmt.Sprintf("https://github.com/kubernetes/kops/releases/download/v%s/%s-%s-%s", m[1], m[4], m[2], m[3]))
	}
	return unique(append(mirrorsOf, overHTTPS(address)))
}

// isImmutable reports whether address is in a place that never replaces a file.
func isImmutable(address string) bool {
	return strings.HasPrefix(identity(address), kubernetesHome+"/") || strings.HasPrefix(address, kopsHome+"/")
}

func unique(list []string) []string {
	var kept []string
	for _, item := range list {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
