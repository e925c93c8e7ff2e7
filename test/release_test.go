package test

import (
	"bytes"
	"encoding/json"
	"io/fs"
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

// briskJob is the job without its settle time and its 25 test processes.
func briskJob(more ...string) []string {
	return append(prowJob(append([]string{"--validation-count=1"}, more...)...), "--parallel=2")
}

func TestMarkerChangesDuringUp(t *testing.T) {
	t.Parallel()
	for _, name := range []fault.Name{fault.MarkerFailsAfterLaunch, fault.MarkerMoves} {
		t.Run(string(name), func(t *testing.T) {
			scenario(t, with(name), func(w *world) {
				w.start(briskJob()...).expectPassed("Up Test Down").says(`6 Passed`)
				w.expectFact("test-package-version", "v1.34.3")
				w.expectFact("test-package-version-warning", "")
				if n := w.requests(stableMarker); n != 1 {
					w.Errorf("the marker was read %d times", n)
				}
				// The fault did strike: a new reader gets another answer.
				if name == fault.MarkerMoves {
					w.start("kops-e2e", "resolve", "stable.txt", "--version-only").passes().says(`v1.34.4`)
				}
			})
		})
	}
}

func TestEveryDownloadFailsOnce(t *testing.T) {
	scenario(t, with(fault.ReleasesFlaky), func(w *world) {
		w.start(briskJob()...).expectPassed("Up Test Down").says(`stable.txt: HTTP 503`, `6 Passed`)
	})
}

func TestKubectlIsAWebPage(t *testing.T) {
	scenario(t, with(fault.KubectlHTML), func(w *world) {
		w.start(briskJob()...).expectPassed("Up Test Down").says(`the answer is a web page`, `6 Passed`)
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

func TestTesterAlone(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		var resolved struct {
			Version string
			Files   map[string]struct{ Path string }
		}
		out := w.start("sh", "-c", "kops-e2e resolve -o json 2>/dev/null").passes().output()
		w.check(json.Unmarshal([]byte(out), &resolved))
		w.start(resolved.Files["kubectl"].Path, "version").passes().says(`Server Version: ` + resolved.Version)

		// Another machine's cluster: no record, no kops, no state store. The hosts are dead and the cache is warm.
		w.check(os.RemoveAll(w.home(".local")))
		w.Faults.Add(fault.ReleasesDown, 0)
		w.start("kubetest2-tester-kops", "--test-package-marker=stable.txt").passes().says(`6 Passed`, `going by the nodes`)
		w.matches("the warning", w.metadata()["test-package-version-warning"], `v1.34.3 stands in .*the cluster's own version`)

		w.setenv("PATH=" + program("") + ":" + filepath.Join(w.work, "_rundir"))
		w.start("kubetest2-tester-kops", "--use-binaries-from-path").passes().says(`6 Passed`)
		w.start("kubetest2-tester-kops", "--use-built-binaries").passes().says(`6 Passed`)
	})
}
