package release

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// An alias is "stable", "latest" or a minor version such as 1.34. Each stands for a marker.
const (
	stableAlias = "stable"
	latestAlias = "latest"
)

const (
	// kopsReleases stands in for the release markers that kops lacks. The alias follows the "#", which no host sees.
	kopsReleases = "https://api.github.com/repos/kubernetes/kops/releases?per_page=100#"
	// kopsLatest is what "latest" means in kOps' own scripts.
	kopsLatest = kopsStaging + "markers/master/latest-ci-updown-green.txt"
	// maxReleaseList leaves room for each release's notes and list of files.
	maxReleaseList = 64 << 20
)

// parseAlias returns an alias without its "v".
func parseAlias(text string) (string, bool) {
	text = strings.TrimSpace(text)
	return strings.TrimPrefix(text, "v"), text == stableAlias || text == latestAlias || shortVersion.MatchString(text)
}

// IsAlias reports whether text is "stable", "latest" or a minor version. Only the network can tell which version that is.
func IsAlias(text string) bool {
	_, ok := parseAlias(text)
	return ok
}

// kubernetesMarker returns the marker in dir that an alias stands for, and any other spec as it is.
func kubernetesMarker(dir, spec string) string {
	alias, ok := parseAlias(spec)
	switch {
	case !ok:
		return spec
	case shortVersion.MatchString(alias):
		return dir + "/stable-" + alias + ".txt"
	}
	return dir + "/" + alias + ".txt"
}

// KopsMarker returns the marker that an alias of kops stands for, and any other spec as it is.
func KopsMarker(spec string) string {
	alias, ok := parseAlias(spec)
	switch {
	case !ok:
		return spec
	case alias == latestAlias:
		return kopsLatest
	}
	return kopsReleases + alias
}

// newestKops returns the newest stable release that fits alias, from GitHub's list at address.
func (t *transport) newestKops(ctx context.Context, address, alias string) (markerValue, error) {
	response, err := t.open(ctx, address, http.Header{})
	if err != nil {
		return markerValue{}, err
	}
	defer response.Body.Close()
	var list []struct {
		Tag        string `json:"tag_name"`
		Prerelease bool   `json:"prerelease"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReleaseList)).Decode(&list); err != nil {
		return markerValue{}, fmt.Errorf("reading the list of releases: %w", err)
	}
	var fitting semver.Versions
	for _, listed := range list {
		version, err := semver.ParseTolerant(listed.Tag)
		isStable := err == nil && !listed.Prerelease && len(version.Pre) == 0
		if isStable && (alias == stableAlias || alias == minorOf(listed.Tag)) {
			fitting = append(fitting, version)
		}
	}
	if len(fitting) == 0 {
		return markerValue{}, fetch.Permanent(fmt.Errorf("it lists no stable release of %s", strings.Replace(alias, stableAlias, "kops", 1)))
	}
	semver.Sort(fitting)
	newest := fitting[len(fitting)-1].String()
	return markerValue{Version: newest, BaseURL: kopsHome + "/" + newest}, nil
}
