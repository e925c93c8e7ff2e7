package release

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Release is one build of kops or Kubernetes, and how it was chosen.
type Release struct {
	// Version starts with "v" for Kubernetes, and with a digit for kops.
	Version string `json:"version"`
	// BaseURL is the directory that holds the build's files.
	BaseURL string `json:"baseURL"`
	// Marker is the marker that was asked for, or "" if the version was named.
	Marker string `json:"marker,omitempty"`
	// Source says, for people, where the version came from.
	Source string `json:"source"`
	// Fallback is set if the version is not what Marker names.
	Fallback bool `json:"fallback,omitempty"`
	// MarkerTime is when the marker last moved, if its host says.
	MarkerTime time.Time `json:"markerTime,omitzero"`
}

const sourceNamed = "named by the job"

// staleAfter is longer than the gaps between CI builds, and shorter than a frozen bucket's age.
const staleAfter = 21 * 24 * time.Hour

// Warning says what a person should know about the choice, or is "".
func (r Release) Warning() string {
	switch age := time.Since(r.MarkerTime); {
	case r.Fallback:
		return fmt.Sprintf("%s stands in for the build that %s names (%s)", r.Version, r.Marker, r.Source)
	case !r.MarkerTime.IsZero() && age > staleAfter:
		return fmt.Sprintf("%s has not moved for %d weeks", r.Marker, int(age.Hours())/(7*24))
	}
	return ""
}

// From reports whether r was resolved from marker, under any of that marker's addresses.
func (r Release) From(marker string) bool {
	return r.Marker != "" && identity(r.Marker) == identity(marker)
}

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

// namedVersion is parseVersion for what a person types, who may leave out the patch number.
func namedVersion(text string) (string, bool) {
	if text = strings.TrimSpace(text); shortVersion.MatchString(text) {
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

// A markerValue is what a marker holds: a version, or the URL of a build.
type markerValue struct {
	Version string    `json:"version"`
	BaseURL string    `json:"baseURL,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

func parseMarker(body []byte) (markerValue, error) {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), body) // Bad bytes are replaced.
	text := strings.TrimSpace(string(decoded))
	if version, ok := parseVersion(text); ok {
		return markerValue{Version: version}, nil
	}
	if version, ok := versionAtEnd(text); ok {
		return markerValue{Version: version, BaseURL: strings.TrimRight(text, "/")}, nil
	}
	if text == "" {
		return markerValue{}, refuse(errors.New("the marker is empty"))
	}
	return markerValue{}, refuse(fmt.Errorf("the marker holds no version: %.60q", text))
}

// versionAtEnd reads the version that a build's URL ends with.
func versionAtEnd(text string) (string, bool) {
	u, err := parseURL(text)
	if err != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", false
	}
	return parseVersion(path.Base(u.Path))
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil && !strings.ContainsAny(text, " \t") {
		remote := u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "gs")
		if remote || u.Scheme == "file" && u.Host == "" && path.IsAbs(u.Path) {
			return u, nil
		}
	}
	return nil, fmt.Errorf("%q is not an https://, http://, gs:// or file:/// URL", text)
}

// CheckURL returns an error unless text is a URL that the client can read.
func CheckURL(text string) error {
	_, err := parseURL(text)
	return err
}

// parent is the URL of the directory that holds address.
func parent(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address[:max(0, strings.LastIndex(address, "/"))]
}
