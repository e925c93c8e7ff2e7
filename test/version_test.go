package test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

func TestAnAPIServerOfAnotherVersionFailsUp(t *testing.T) {
	scenario(t, with(fault.WrongVersion), func(w *world) {
		w.start(small("--up", oneWorker, "--skip-dump", "--kubernetes-version=1.35", "--kops-binary-path=", "--kops-version=stable")...).
			expectCause("!Up", "wrong-version", `reports v1.34.99, and should run v1.35.3`)
		w.expectMetadata("kops-version", "1.36.2")
		w.start("kubetest2-tester-kops").fails().says(`reports v1.34.99, and should run v1.35.3`).neverSays(`Passed`)
	})
}

func TestTheSpecSaysWhichVersionIsTested(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		const build = "v1.36.3-1+0123456789abcd"
		w.start(small("--up", oneWorker, "--kubernetes-version=https://dl.k8s.io/ci/latest-1.36.txt", "--env-file=env", "--test=kops")...).passes()
		w.expectMetadata("kubernetes-server-version", build)
		w.start("kubectl", "get", "nodes").passes().says(`v1.36.3-1\+0123456789abcd`)
		w.script("kubectl --kubeconfig=/dev/null --insecure-skip-tls-verify --token=wrong get nodes " +
			"--server=$(kubectl config view --minify -o jsonpath={..server})").fails().says(`must be logged in`)

		edit := func(field string) {
			w.script("set -a; . ./env; $KOPS edit cluster $CLUSTER_NAME --set=spec." + field).passes()
		}
		test := small(oneWorker, "--skip-dump", "--test=exec", "--", "echo", "ran", "$CLUSTER_NAME")
		edit("kubernetesVersion=1.36.4")
		w.start(test...).fails().says(`and should run v1.36.4`).neverSays(`ran ` + localName)
		w.start(append([]string{"stock"}, test[2:]...)...).fails().says(`and should run v1.36.4`).neverSays(`ran ` + localName)
		w.start(append([]string{"stock"}, small(oneWorker, "--upgrade-kubernetes-version=", "--up")[2:]...)...).fails().says(`is empty, so`).neverSays(`create cluster`)
		edit("kubeAPIServer.image=registry.example/kube-apiserver:mine")
		w.start(test...).passes().says(`ran ` + localName)
	})
}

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
