package releases

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const kopsBuilds = "https://storage.googleapis.com/k8s-staging-kops/kops/releases/"

// KopsBaseURL is the base URL of the build of kops with this version.
func KopsBaseURL(version string) string { return kopsBuilds + version }

// KopsMarker is the URL of a marker that names KopsBaseURL(version), if Server.Kops has the version.
func KopsMarker(version string) string { return kopsBuilds + "markers/" + version + "/latest-ci.txt" }

var kopsVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.+-]+)?$`)

// CheckKops returns an error unless version and file can be an entry of Server.Kops.
func CheckKops(version, file string) error {
	if !kopsVersion.MatchString(version) {
		return fmt.Errorf("%q is not a version: write one such as 1.37.0 or 1.37.0-alpha.1", version)
	}
	const fix = "give the path of a kops binary or a script"
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file: %s", file, fix)
	}
	program, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("%w: %s", err, fix)
	}
	return program.Close()
}

// kopsReleases is where GitHub lists kops' releases.
const kopsReleases = "api.github.com/repos/kubernetes/kops/releases"

// listKops lists the sandbox's own kops, those of s.Kops, and the patches 0 and 1 of each earlier minor version.
func (s *Server) listKops(w http.ResponseWriter) {
	versions := append(slices.Sorted(maps.Keys(s.Kops)), tools.KopsVersion)
	for minor := oldestMinor; minor < newestMinor; minor++ {
		versions = append(versions, fmt.Sprintf("1.%d.0", minor), fmt.Sprintf("1.%d.1", minor))
	}
	var list []map[string]any
	for _, version := range versions {
		list = append(list, map[string]any{"tag_name": "v" + version, "prerelease": strings.ContainsAny(version, "-+")})
	}
	_ = json.NewEncoder(w).Encode(list) // The client has gone.
}

// ownKops returns the version in s.Kops that is a directory of urlPath, or "".
func (s *Server) ownKops(urlPath string) string {
	for directory := range strings.SplitSeq(urlPath, "/") {
		if version := strings.TrimPrefix(directory, "v"); s.Kops[version] != "" {
			return version
		}
	}
	return ""
}

// serveChecksum hashes the file for each request, since the user may rebuild it while the sandbox runs.
func serveChecksum(w http.ResponseWriter, file string) {
	hash := sha256.New()
	program, err := os.Open(file)
	if err == nil {
		defer program.Close()
		_, err = io.Copy(hash, program)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	fmt.Fprintf(w, "%x\n", hash.Sum(nil))
}
