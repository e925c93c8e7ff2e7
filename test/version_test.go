package test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

func TestADownloadWithoutAChecksumNeedsTheFlag(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.Releases.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			hidden := strings.HasSuffix(r.URL.Path, ".tar.gz.sha256") && strings.Contains(r.URL.Path, "/kubernetes-test-")
			if hidden {
				http.NotFound(out, r)
			}
			return hidden
		})
		const flag = "--allow-missing-checksum"
		w.start(small("--up", "--down", oneWorker, "--test=kops")...).expectCause("!Up Down", "download").says(flag)
		w.expectClean()
		w.check(os.RemoveAll(w.artifactPath("")))
		w.start(small("--up", oneWorker, flag, "--test=kops")...).passes()
		w.start(small(oneWorker, "--test=kops", "--", flag)...).passes()
		for _, command := range [][]string{{"kubetest2-tester-kops"}, {"kops-e2e", "resolve", "1.34"}} {
			w.start(command...).fails().says(flag)
			w.start(append(command, flag)...).passes()
		}
	})
}
