package test

import (
	"flag"
	"slices"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

var released = flag.String("released", "", "the absolute path of the current release's kubetest2-kops, which make compat builds")

func TestClusterOfTheRelease(t *testing.T) {
	if *released == "" {
		t.Skip("make compat runs this")
	}
	t.Parallel()
	t.Run("aws", func(t *testing.T) {
		scenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) { w.takeOverFromRelease(small(oneWorker)) })
	})
	t.Run("gce", func(t *testing.T) {
		gceScenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
			// The release gives its own bucket no location, which the sandbox's project forbids.
			w.takeOverFromRelease(gceJob(gceArgs+" --node-count=1", "--env=KOPS_STATE_STORE=gs://users"))
		})
	})
}

// takeOverFromRelease has the release create the job's cluster. The later calls have no flags for it, so they depend on what the release stored.
func (w *world) takeOverFromRelease(job []string) {
	w.setenv("BUILD_ID=1")
	w.start(slices.Concat([]string{*released}, job[2:], []string{"--up", "--kubernetes-version=1.33.4"})...).passes()
	call := func(flags ...string) *process { return w.start(append([]string{"kubetest2", "kops"}, flags...)...) }

	call("--test=kops").passes().says(`test-package is v1.33.4`, `6 Passed`)
	call("--upgrade-kubernetes-version=1.34.3", quickRoll, "--validation-count=1").passes().says(`every kubelet report v1.34.3`)
	w.start("kops-e2e", "list").passes().says(`(?m)^e2e-` + jobName + `\S+ +(aws|gce/\S+) `)
	call("--down").passes()
	w.expectClean()
	w.start("kops-e2e", "list").passes().says(`This machine has no clusters`)
}
