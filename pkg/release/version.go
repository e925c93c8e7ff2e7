package release

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"
)

var (
	fullVersion  = regexp.MustCompile(`^v?(\d{1,4}\.\d{1,4}\.\d{1,4}(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.+-]+)?)$`)
	shortVersion = regexp.MustCompile(`^v?\d+\.\d+$`)
	minorInName  = regexp.MustCompile(`(?:^v?|-)(1\.\d+)(?:\.\d|\.txt$|/)`)
)

// parseVersion returns text as a version without its "v".
func parseVersion(text string) (string, bool) {
	m := fullVersion.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	return m[1], true
}

// namedVersion is parseVersion for a text in which a missing patch number is 0. Test for an alias first.
func namedVersion(text string) (string, bool) {
	text = strings.TrimSpace(text)
	if shortVersion.MatchString(text) {
		text += ".0"
	}
	return parseVersion(text)
}

// minorOf returns "1.34" for a version or a marker of that minor, else "".
func minorOf(versionOrMarker string) string {
	if m := minorInName.FindStringSubmatch(versionOrMarker); m != nil {
		return m[1]
	}
	return ""
}

// isPublished tells a tagged release from a CI build, which names its commit.
func isPublished(version string) bool { return !strings.Contains(version, "+") }

// withinOneMinor is the skew that kubectl supports.
func withinOneMinor(a, b string) bool {
	x, errX := semver.ParseTolerant(minorOf(a))
	y, errY := semver.ParseTolerant(minorOf(b))
	return errX == nil && errY == nil && max(x.Minor, y.Minor)-min(x.Minor, y.Minor) <= 1
}

// versionAtEnd reads the version that a build's URL ends with.
func versionAtEnd(text string) (string, bool) {
	u, err := parseURL(text)
	if err != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", false
	}
	return parseVersion(path.Base(u.Path))
}

// IsVersion reports whether text is a version, with or without a "v" or a patch number.
func IsVersion(text string) bool {
	_, ok := namedVersion(text)
	return ok
}

// SameVersion reports whether two texts name one version, with or without a "v" or a patch number.
func SameVersion(a, b string) bool {
	x, okX := namedVersion(a)
	y, okY := namedVersion(b)
	return okX && okY && x == y
}

// SkewWarning says that tests are of another minor version than their cluster, or is "".
func SkewWarning(tests, cluster string) string {
	if minorOf(tests) == "" || minorOf(cluster) == "" || minorOf(tests) == minorOf(cluster) {
		return ""
	}
	return fmt.Sprintf("the tests are of %s and the cluster runs %s, another minor version; without the --test-package flags, the tests follow the cluster", tests, cluster)
}
