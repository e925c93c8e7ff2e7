package releases

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const platform = "/" + runtime.GOOS + "/" + runtime.GOARCH

// expectAnswers serves a cache in which each program is a text that names it, and checks the answer for each URL.
func expectAnswers(t *testing.T, older bool, want map[string]string) {
	t.Helper()
	cache := tools.Cache{Dir: t.TempDir(), OlderKubernetes: older}
	own := filepath.Join(cache.Dir, "own")
	for file, text := range map[string]string{
		own: "own kops", cache.Kops(): "pinned kops",
		cache.Kubernetes(tools.KubernetesVersion, "kubectl"):      "newer kubectl",
		cache.Kubernetes(tools.OlderKubernetesVersion, "kubectl"): "older kubectl",
	} {
		if err := safefile.Write(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	server := &Server{Tools: cache, Faults: &fault.Set{}, Kops: map[string]string{"1.37.0+abc": own}, Launched: func() bool { return false }, Say: t.Logf}
	for url, text := range want {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		if got := strings.TrimSpace(answer.Body.String()); got != text {
			t.Errorf("%s gives %q, want %q", url, got, text)
		}
	}
}

func TestTheOlderKubernetesIsServedOnlyIfWanted(t *testing.T) {
	const home = "https://dl.k8s.io/release/"
	kubectl := func(version string) string { return home + version + "/bin" + platform + "/kubectl" }
	expectAnswers(t, false, map[string]string{home + "stable-1.33.txt": "v1.33.3", kubectl("v1.33.4"): "newer kubectl"})
	expectAnswers(t, true, map[string]string{
		home + "stable-1.33.txt": "v1.33.4", home + "stable-1.32.txt": "v1.32.3", home + "stable.txt": "v1.34.3",
		kubectl("v1.33.4"): "older kubectl", kubectl("v1.32.0-rc.1+abc"): "older kubectl",
		kubectl("v1.34.3"): "newer kubectl", kubectl("v1.35.0"): "newer kubectl",
	})
}

func TestKopsIsServedUnderGitHubsName(t *testing.T) {
	const home, file = "https://github.com/kubernetes/kops/releases/download/", "/kops-" + runtime.GOOS + "-" + runtime.GOARCH
	expectAnswers(t, false, map[string]string{home + "v1.35.2" + file: "pinned kops", home + "v1.37.0+abc" + file: "own kops"})
}

func TestAKopsIsServedUnderItsVersion(t *testing.T) {
	const version, home = "1.37.0+abc", "https://artifacts.k8s.io/binaries/kops/"
	expectAnswers(t, false, map[string]string{
		KopsMarker(version):                        KopsBaseURL(version),
		KopsBaseURL(version) + platform + "/kops":  "own kops",
		home + "1.37.0%2Babc" + platform + "/kops": "own kops",
		home + version + platform + "/kops.sha256": fmt.Sprintf("%x", sha256.Sum256([]byte("own kops"))),
		home + "1.37.0" + platform + "/kops":       "pinned kops",
	})
}
