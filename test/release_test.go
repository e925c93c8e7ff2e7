package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

const stableMarker = "GET dl.k8s.io/release/stable.txt"

func (w *world) requests(request string) int {
	return len(slices.DeleteFunc(w.Releases.Requests(), func(r string) bool { return r != request }))
}

// fastJob is prowJob without its settle time and its 25 test processes.
func fastJob(more ...string) []string {
	return append(prowJob(append([]string{"--validation-count=1"}, more...)...), "--parallel=2")
}

func TestMarkerChangesDuringUp(t *testing.T) {
	t.Parallel()
	for _, name := range []fault.Name{fault.MarkerFailsAfterLaunch, fault.MarkerMoves} {
		t.Run(string(name), func(t *testing.T) {
			long(t, "marker-fails-after-launch")
			scenario(t, with(name), func(w *world) {
				w.start(fastJob()...).expectPassed("Up Test Down").says(`6 Passed`)
				w.expectMetadata("test-package-version", "v1.34.3")
				w.expectMetadata("test-package-version-warning", "")
				if n := w.requests(stableMarker); n != 1 {
					w.Errorf("the marker was read %d times", n)
				}
				// Check that the fault triggered: a new read of the marker gets a different version.
				if name == fault.MarkerMoves {
					w.start("kops-e2e", "resolve", "stable.txt", "--version-only").passes().says(`v1.34.4`)
				}
			})
		})
	}
}

func TestEveryDownloadFailsOnce(t *testing.T) {
	long(t)
	scenario(t, with(fault.ReleasesFlaky), func(w *world) {
		w.start(fastJob()...).expectPassed("Up Test Down").says(`stable.txt: HTTP 503`, `6 Passed`)
	})
}

func TestKubectlIsAWebPage(t *testing.T) {
	long(t)
	scenario(t, with(fault.KubectlHTML), func(w *world) {
		w.start(fastJob()...).expectPassed("Up Test Down").says(`the answer is a web page`, `6 Passed`)
		w.matches("kubectl's source", w.metadata()["kubectl-binary-source"], `kubernetes-client-`)
		w.check(filepath.WalkDir(w.home(".cache"), func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.HasPrefix(data, []byte("<!DOCTYPE")) {
				w.Errorf("the page is in the cache: %s", path)
			}
			return err
		}))
	})
}

func TestEveryReleaseHostIsDead(t *testing.T) {
	scenario(t, with(fault.ReleasesDown), func(w *world) {
		w.start(prowJob()...).expectCause("!Up Down", "download", `https://\S+\.txt: .* \(6 tries\)`)
		for _, call := range w.AWS.Calls() {
			if strings.HasPrefix(call.Action, "Create") || strings.HasPrefix(call.Action, "PUT") {
				w.Errorf("it called %s", call.Action)
			}
		}
		w.expectClean()
	})
}

func TestTheTestsFollowTheCluster(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.Releases.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/release/latest.txt" {
				fmt.Fprintln(out, "v1.37.0-alpha.1")
			}
			return r.URL.Path == "/release/latest.txt"
		})
		w.start(small("--up", "--test=kops")...).passes().neverSays(`another minor version`)
		w.expectMetadata("test-package-version", "v1.34.3")
		w.expectMetadata("kubernetes-server-version", "v1.34.3")

		w.start(small("--kubernetes-version=1.33.1", "--test=kops", "--", "--test-package-marker=latest.txt")...).passes()
		w.matches("the warning", w.metadata()["test-package-skew-warning"], `tests are of v1.37.0-alpha.1 and the cluster runs v1.34.3`)

		w.start(small("--test=kops")...).passes()
		w.expectMetadata("test-package-skew-warning", "")
	})
}

func TestAKopsBuildThatIsGone(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.Releases.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			gone := strings.Contains(r.URL.Path, "-g0123456789/")
			if gone {
				http.NotFound(out, r)
			}
			return gone
		})
		job := unbooted("--up", "--down", "--dump-timeout=1s", "--kops-binary-path=", "--kops-version-marker="+kopsMarker)
		w.start(job...).expectCause("!Up Down", "download")
		w.start(append(job, "--allow-version-fallback")...).expectPassed("Up Down").says(`1.36.2 stands in for the build that \S+ names`)
	})
}

func TestTesterAlone(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		var resolved struct {
			Version string
			Files   map[string]struct{ Path string }
		}
		out := w.start("sh", "-c", "kops-e2e resolve -o json 2>/dev/null").passes().output()
		w.check(json.Unmarshal([]byte(out), &resolved))
		w.start(resolved.Files["kubectl"].Path, "version").passes().says(`Server Version: ` + resolved.Version)

		// Emulate another machine's cluster: no record, no kops and no state store. The release hosts are down and the cache is warm.
		w.check(os.RemoveAll(w.home(".local")))
		w.Faults.Add(fault.ReleasesDown, 0)
		w.start("kubetest2-tester-kops", "--test-package-marker=stable.txt").passes().says(`6 Passed`, `going by the nodes`)
		w.matches("the warning", w.metadata()["test-package-version-warning"], `v1.34.3 stands in .*the cluster's own version`)

		w.setenv("PATH=" + program("") + ":" + filepath.Join(w.work, "_rundir"))
		w.start("kubetest2-tester-kops", "--use-binaries-from-path").passes().says(`6 Passed`)
		w.start("kubetest2-tester-kops", "--use-built-binaries").passes().says(`6 Passed`)
	})
}
