package test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// These scenarios follow the sequences of calls in kops' scenario scripts.

// builtURL has two slashes in a row, since kops' Makefile puts one more after GCS_LOCATION.
const builtURL = "https://builds.example/kops//1.36.2+built"

// kopsCheckout creates a fake kops checkout whose build produces binary.
func (w *world) kopsCheckout(binary string) string {
	w.setenv("GOPATH="+w.work, "PULL_PULL_SHA=c0ffee")
	w.write("src/k8s.io/kops/channels/alpha", "spec: {images: [{name: 099720109477/from-the-checkout, providerID: aws}]}")
	return filepath.Dir(w.write("src/k8s.io/kops/Makefile", "gcs-publish-ci:\n\ttest -z \"$$BREAK\"\n\techo staging in $$GCS_LOCATION\n"+
		"\tmkdir -p .build/upload .build/dist/linux/%s\n\techo %s > .build/upload/latest-ci.txt\n\tln -sf %s .build/dist/linux/%[1]s/kops\n", runtime.GOARCH, builtURL, binary))
}

func (w *world) script(text string) *process {
	return w.start("bash", "-euo", "pipefail", "-c", text)
}

func TestScriptWithBuildEnvFileAndTrap(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		root := w.kopsCheckout(toolCache.Kops())
		w.setenv("BUILD_ID=1953128150231945216", "PROW_JOB_ID=abcd-1", "KOPS_STATE_STORE=", "KOPS_BASE_URL=")
		w.script(`K="kubetest2 kops -v=2 --cloud-provider=aws --cluster-name= --kops-root=`+root+` --admin-access= --env=NOTE=a,b"
			$K --build --stage-location=
			export KOPS_BASE_URL=$(cat `+root+`/.kubetest2/kops-base-url); KOPS=`+root+`/.build/dist/linux/*/kops
			trap '$K --kops-binary-path=$KOPS --down' EXIT
			$K --up --env-file=env --kops-binary-path $KOPS --kubernetes-version=1.34.3 --template-path= --validation-count=1 "--env=ODD=it's \$(here)" `+shell.Quote(smallArgs)+`
			. ./env; export KOPS_STATE_STORE; stat -c "mode %a" env; echo "$ODD $NOTE $KOPS_STATE_STORE $KOPS_BASE_URL"
			$KOPS get instancegroups --name $CLUSTER_NAME -o yaml`,
		).expectPassed("Build Up Down").says(`staging in gs://k8s-staging-kops/pulls/`+jobName+`/pull-c0ffee/`, `mode 600`, `from-the-checkout`,
			`it's \$\(here\) a,b s3://k8s-infra-kops-state-19531281502319-[0-9a-f]{8} https://builds.example/kops/1.36.2\+built`)
	})
}

// kops' Makefile uploads with "cp -n", and outside CI every build has the same version.
func TestBuildFailsIfTheStageHoldsAnotherBuild(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.kopsCheckout(toolCache.Kops())
		const checksum = "src/k8s.io/kops/.build/upload/kops/1.36.2+built/linux/amd64/nodeup.sha256"
		w.write(checksum, "%s\n", must(w.http("GET", "https://builds.example/kops/1.36.2+built/linux/amd64/nodeup.sha256", ""))(w))
		build := []string{"kubetest2", "kops", "--build", "--stage-location=gs://stage"}
		w.start(build...).passes()
		w.write(checksum, "%064d\n", 1)
		w.start(build...).fails().says(`linux/amd64/nodeup is from an earlier build`, `give a new --stage-location`)
	})
}

func TestScriptThatUpgrades(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("BUILD_ID=7")
		w.script(`K="kubetest2 kops --cloud-provider=aws"; B=--kops-binary-path=`+toolCache.Kops()+`
			$K --down $B
			trap '$K --down $B' EXIT
			$K --up --env-file=env --control-plane-size=1 --kops-version=1.36.2 --kubernetes-version=https://dl.k8s.io/release/stable-1.33.txt --validation-count=1 `+shell.Quote(oneWorker)+`
			. ./env; export KOPS_STATE_STORE
			$KOPS edit cluster $CLUSTER_NAME --set=spec.kubernetesVersion=1.34.3; $KOPS update cluster $CLUSTER_NAME --yes --allow-kops-downgrade
			$KOPS rolling-update cluster $CLUSTER_NAME --yes --instance-group-roles=control-plane `+shortWaits+`
			$K --test=kops $B -- --test-package-marker=stable.txt
			$K --test=exec -- true`,
		).expectPassed("Down Up Test Test Down").says(`test-package is v1.34.3: read from`, `reports v1.34.3`)
		w.expectMetadata("kubernetes-version", "v1.33.3")
	})
}

func TestScriptWithThreeCallsThatPublishes(t *testing.T) {
	long(t)
	config := with(fault.MarkerMoves)
	config.Buckets = []string{"preset"}
	scenario(t, withGoogle(t, config, "markers"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://preset")
		call := func(more ...string) *process {
			return w.start(small(append([]string{"--kops-binary-path=", "--kops-version-marker=" + kopsMarker, "--publish-version-marker=gs://markers/green.txt"}, more...)...)...)
		}
		published := func() string { text, _ := w.http("GET", objectURL("markers", "green.txt"), ""); return text }

		call("--up", "--publish-version-marker=gs://missing/green.txt").fails().says(`--publish-version-marker: checking the bucket missing`)
		w.expectClean()
		call("--up").passes()
		if call("--test=exec", "--", "false").fails(); strings.Contains(published(), "https://") {
			w.Error("a marker was published after failed tests")
		}
		call(ourTester...).passes()
		w.matches("the marker", published(), `^https://\S+-1-g0123456789\n$`) // The source marker has moved on to build 2.
		call("--down").passes()
		w.expectClean()
	})
}

func TestAFallbackBuildIsNeverPublished(t *testing.T) {
	scenario(t, withGoogle(t, noBoot(), "markers"), func(w *world) {
		marker := w.write("latest.txt", "https://builds.example/1.36.2")
		w.start("kops-e2e", "resolve", "--kops", "file://"+marker).passes()
		w.check(os.Remove(marker))
		job := unbooted("--up", "--down", "--kops-binary-path=", "--kops-version-marker=file://"+marker, "--publish-version-marker=gs://markers/green.txt")
		w.start(job...).expectCause("!Up Down", "download")
		w.start(append(job, "--allow-version-fallback", "--test=exec", "--", "true")...).expectPassed("Up Test Down").says(`no marker is published`)
		if _, err := w.http("GET", objectURL("markers", "green.txt"), ""); err == nil {
			w.Error("a marker was published")
		}
	})
}

func TestScriptThatBuildsKubernetes(t *testing.T) {
	long(t)
	scenario(t, withGoogle(t, sandbox.Config{}, "stage"), func(w *world) {
		w.setenv("GOPATH=" + w.work)
		w.write("src/k8s.io/kubernetes/Makefile", `S=_output/release-stage/server/linux-amd64/kubernetes
B=_output/dockerized/bin/linux/%s
quick-release:
	test $(KUBE_BUILD_PLATFORMS) = linux/amd64
	mkdir -p $S/server/bin $B _output/release-tars
	echo v1.34.3-7+built > $S/version
	for f in kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do for e in "" .tar .docker_tag; do echo v1 > $S/server/bin/$$f$$e; done; done
	cp %s _output/release-tars/kubernetes-test-linux-amd64.tar.gz
	tar -xzf %[2]s --strip-components=3 -C $B; cp %s $B
`, runtime.GOARCH, toolCache.TestPackage(), toolCache.Conda("kubectl"))
		w.start(small("--build", "--build-kubernetes=true", "--target-build-arch=linux/amd64", "--stage-location=gs://stage/ci", "--kubernetes-version=1.34.3",
			"--up", "--down", "--validation-interval=1s", "--max-nodes-to-dump=2", "--node-dump-timeout=30s", "--pre-test-cmd=kubectl,version",
			"--test=kops", "--", "--use-built-binaries")...).expectPassed("Build Up PreTestCmd Test Down").says(`6 Passed`)
		w.matches("the marker", must(w.http("GET", objectURL("stage", "ci/kubernetes/latest.txt"), ""))(w), `^v1.34.3-7\+built\n$`)
		w.matches("cluster.yaml", w.artifact("cluster.yaml"), `kubernetesVersion: https://storage.googleapis.com/stage/ci/kubernetes/v1.34.3-7\+built`)
		if dumped, _ := filepath.Glob(w.artifactPath("i-*")); len(dumped) != 2 {
			w.Errorf("dumped %v", dumped)
		}
	})
}
