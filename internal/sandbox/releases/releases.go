// Package releases emulates the hosts that publish kops and Kubernetes, and the
// services that return a caller's public IP address.
package releases

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// callerAddress is the address that the public IP services return.
const callerAddress = "203.0.113.7"

// AddressHosts are the services that return a caller's public IP address.
var AddressHosts = []string{"checkip.amazonaws.com", "api.ipify.org", "ipv4.icanhazip.com"}

// channel gives kops an image when the job names none.
const channel = `spec:
  images:
  - {name: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server, providerID: aws, architectureID: amd64}
  - {name: 099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server, providerID: aws, architectureID: arm64}
  - {name: ubuntu-os-cloud/ubuntu-2404-noble-amd64, providerID: gce, architectureID: amd64}
  - {name: ubuntu-os-cloud/ubuntu-2404-noble-arm64, providerID: gce, architectureID: arm64}
  - {name: "Canonical:ubuntu-24_04-lts:server:latest", providerID: azure, architectureID: amd64}
`

const manifest = `{"schemaVersion": 2, "manifests": []}`

// A Server is the handler for every host outside the clouds.
type Server struct {
	Tools  tools.Cache
	Faults *fault.Set
	// Kops maps a version, without a "v", to the program that is served as that kops.
	Kops map[string]string
	// Launched reports whether a cluster's instances have ever existed.
	Launched func() bool
	// Say tells the user when the server substitutes its own version of a program for the requested one.
	Say func(format string, args ...any)

	mu        sync.Mutex
	requests  []string
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// Intercept passes every request to handle first. If handle returns true, it has answered and the server does not.
func (s *Server) Intercept(handle func(http.ResponseWriter, *http.Request) bool) {
	s.intercept.Store(&handle)
}

// Requests returns "METHOD host/path" for each request so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) note(r *http.Request) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := r.Method + " " + r.Host + r.URL.Path
	first = !slices.Contains(s.requests, request)
	s.requests = append(s.requests, request)
	return first
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	first := s.note(r)
	if handle := s.intercept.Load(); handle != nil && (*handle)(w, r) {
		return
	}
	isMarker := path.Ext(r.URL.Path) == ".txt"
	switch {
	case slices.Contains(AddressHosts, r.Host):
		fmt.Fprintln(w, callerAddress)
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		// A container registry. kops pins each image to the digest of its manifest.
		w.Header().Set("Content-Type", "application/vnd.oci.image.index.v1+json")
		w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest))))
		fmt.Fprint(w, manifest)
	case s.Faults.Trigger(fault.ReleasesDown):
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			conn.Close()
		}
	case first && s.Faults.Trigger(fault.ReleasesFlaky),
		isMarker && s.Launched() && s.Faults.Trigger(fault.MarkerFailsAfterLaunch):
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
	case r.Host+r.URL.Path == kopsReleases:
		s.listKops(w)
	case isMarker:
		fmt.Fprintln(w, s.marker(r.URL.Path, s.Launched() && s.Faults.Trigger(fault.MarkerMoves)))
	case strings.HasSuffix(r.URL.Path, "_SHA256SUMS") && s.Tools.Terraform:
		sum, _ := os.ReadFile(s.Tools.TerraformPackage() + ".sha256") // The download is refused without it.
		fmt.Fprintf(w, "%s  %s_%s_%s.zip\n", bytes.TrimSpace(sum), strings.TrimSuffix(path.Base(r.URL.Path), "_SHA256SUMS"), runtime.GOOS, runtime.GOARCH)
	case strings.Contains(r.URL.Path, "/channels/"):
		fmt.Fprint(w, channel)
	case strings.HasSuffix(r.URL.Path, "/kubectl") && s.Faults.Trigger(fault.KubectlHTML):
		fmt.Fprintln(w, "<!DOCTYPE html><html><body>Sign in to use this network.</body></html>")
	default:
		s.serveFile(w, r)
	}
}

var minorMarker = regexp.MustCompile(`-1\.(\d+)\.txt$`)

// The minor versions of Kubernetes that the sandbox's kops accepts.
const oldestMinor, newestMinor = 31, 36

func (s *Server) marker(urlPath string, moved bool) string {
	build := 1
	if moved {
		build++
	}
	if strings.Contains(urlPath, "kops") {
		return KopsBaseURL(cmp.Or(s.ownKops(urlPath), fmt.Sprintf("%s+v%[1]s-%d-g0123456789", tools.KopsVersion, build)))
	}
	parts := strings.Split(tools.KubernetesVersion, ".")
	if m := minorMarker.FindStringSubmatch(urlPath); m != nil {
		if minor, _ := strconv.Atoi(m[1]); minor >= oldestMinor && minor <= newestMinor {
			parts[1] = m[1]
		} else {
			s.Say("%s names Kubernetes %s here, since kops %s does not support 1.%s", path.Base(urlPath), tools.KubernetesVersion, tools.KopsVersion, m[1])
		}
		if older := strings.Split(tools.OlderKubernetesVersion, "."); s.Tools.OlderKubernetes && m[1] == older[1] {
			parts = older
		}
	}
	patch, _ := strconv.Atoi(parts[2])
	if strings.Contains(urlPath, "/ci/") {
		return fmt.Sprintf("v1.%s.%d-%d+0123456789abcd", parts[1], patch, build)
	}
	return fmt.Sprintf("v1.%s.%d", parts[1], patch+build-1)
}

var (
	versionInPath = regexp.MustCompile(`/v?(\d+\.\d+\.\d+)[^/]*/`)
	nodeBinaries  = []string{"nodeup", "protokube", "channels", "kubelet", "kubectl"}
)

// serveFile serves the programs that a job runs. Files that only machines would fetch
// are placeholders, since kops reads only their checksums.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	name, wantsChecksum := strings.CutSuffix(r.URL.Path, ".sha256")
	platform, dashed := runtime.GOOS+"/"+runtime.GOARCH, runtime.GOOS+"-"+runtime.GOARCH
	// A release on GitHub has no directories.
	name = strings.Replace(name, "/kops-"+dashed, "/"+platform+"/kops", 1)
	checksumSuffix := ""
	if wantsChecksum {
		checksumSuffix = ".sha256"
	}
	if own := s.Kops[s.ownKops(name)]; own != "" && strings.HasSuffix(name, platform+"/kops") {
		if wantsChecksum {
			serveChecksum(w, own)
		} else {
			http.ServeFile(w, r, own)
		}
		return
	}
	kubernetes := s.Tools.KubernetesFor(name)
	for _, program := range []struct{ suffix, file, title, version string }{
		{platform + "/kops", s.Tools.Kops(), "kops", tools.KopsVersion},
		{platform + "/kubectl", s.Tools.Kubernetes(kubernetes, "kubectl"), "Kubernetes", kubernetes},
		{"_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip", s.Tools.TerraformPackage(), "Terraform", tools.TerraformVersion},
		{"kubernetes-test-" + dashed + ".tar.gz", s.Tools.TestPackage(), "Kubernetes", kubernetes},
		{"kubernetes-client-" + dashed + ".tar.gz", s.Tools.ClientPackage(kubernetes), "Kubernetes", kubernetes},
	} {
		if !strings.HasSuffix(name, program.suffix) {
			continue
		}
		if m := versionInPath.FindStringSubmatch(name); m != nil && m[1] != program.version {
			s.Say("serving %s %s where the job asks for %s", program.title, program.version, m[1])
		}
		http.ServeFile(w, r, program.file+checksumSuffix)
		return
	}
	placeholder := "A placeholder for " + name + "\n"
	switch {
	case wantsChecksum:
		fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(placeholder)))
	case path.Ext(name) == ".docker_tag":
		fmt.Fprintln(w, "v"+kubernetes)
	case slices.Contains(nodeBinaries, path.Base(name)):
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(placeholder))
	default:
		http.NotFound(w, r)
	}
}
