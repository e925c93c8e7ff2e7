package test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

const nameA, nameB = "a." + sandbox.DefaultZone, "b." + sandbox.DefaultZone

// showServer is a tester that prints the server which kubectl reaches.
var showServer = []string{"--test=exec", "--", "sh", "-c", "kubectl get nodes >/dev/null && kubectl config view --minify | grep server:"}

func named(name string, more ...string) []string {
	return small(append([]string{"--cluster-name=" + name, "--dump-timeout=1s"}, more...)...)
}

func (p *process) reachesA() *process {
	p.w.Helper()
	return p.passes().says(`server: https://api\.` + regexp.QuoteMeta(nameA))
}

func TestCommandsReachTheClusterThatIsNamed(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(named(nameA, "--up")...).passes()
		// Cluster B comes up and becomes the current context while a test of cluster A runs.
		running := w.start(named(nameA, "--artifacts=running", "--test=exec", "--", "sh", "-c", "echo waiting; until [ -e go ]; do sleep 0.1; done; "+showServer[4])...).await(`(?m)^waiting$`)
		w.start(named(nameB, "--up")...).passes()
		w.write("go", "")
		running.reachesA()

		w.start(named(nameA, "--pre-test-cmd=kubectl,create,configmap,before", "--post-test-cmd=kubectl,create,configmap,after",
			"--test=exec", "--", "kubectl", "create", "configmap", "during")...).passes()
		w.start("kubectl", "--context="+nameA, "get", "configmap", "before", "during", "after").passes()
		w.start("kubectl", "get", "configmap").passes().neverSays(`before|during|after`)
		w.start(append([]string{"stock"}, named(nameA, showServer...)[2:]...)...).reachesA()
		w.start(append([]string{"stock"}, named("nonesuch.k8s.local", showServer...)[2:]...)...).fails().neverSays(`server:`)

		w.start(named("nonesuch.k8s.local", showServer...)...).endsWithCause(`The call could not be pointed at the cluster nonesuch`).
			says(`its clusters are ` + nameA).neverSays(`server:`)
		w.as("CLUSTER_NAME=nonesuch.k8s.local", "kubetest2-tester-kops").fails().says(`has no context for it`)
		w.start(small(showServer...)...).fails().says(`add --cluster-name=` + nameB).neverSays(`server:`)

		w.as("CLUSTER_NAME="+nameA, small(showServer...)...).reachesA()

		// kubectl merges the files of a list, and the first need not hold the context.
		w.setenv("KUBECONFIG=" + w.write("first.config", "current-context: %s", nameA) + ":" + w.home(".kube", "config"))
		w.start(small(showServer...)...).fails().says(`add --cluster-name=` + nameA)
		w.start("kubetest2-tester-kops").passes().says(`the API server of ` + nameA)
	})
}

func TestAKubeconfigIsExportedAgain(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(named(nameA, "--up")...).passes()
		test := func(more ...string) *process {
			return w.start(append([]string{"kubetest2", "kops", "--cluster-name=" + nameA}, more...)...)
		}
		w.start("kubectl", "config", "rename-context", nameA, "mine").passes()
		test(showServer...).reachesA()
		test("--test=kops").passes().says(`6 Passed`)

		w.check(os.Remove(w.home(".kube", "config")))
		test(showServer...).reachesA().says(`exporting the kubeconfig of \S+ again`)
		w.start("kubectl", "get", "nodes").passes()

		var rec struct{ StateStore string }
		w.check(json.Unmarshal(must(os.ReadFile(w.home(".local/state/kubetest2-kops/clusters", nameA, "record.json")))(w), &rec))
		w.script(toolCache.Kops() + " export kubeconfig --admin=1s --name=" + nameA + " --state=" + rec.StateStore + "; sleep 2").passes()
		test(showServer...).reachesA().says(`client certificate expired`)

		w.script("kubectl config unset users; kubectl config set-credentials " + nameA + " --token=revoked").passes()
		test(showServer...).reachesA().says(`again, since .*(credentials|Unauthorized)`)
	})
}

func TestAnotherRunsClusterIsNotTested(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		call := func(variables string, more ...string) *process {
			return w.as(variables, unbooted(append([]string{"--cluster-name=" + nameA, "--dump-timeout=1s"}, more...)...)...)
		}
		test := strings.Fields("--test=exec -- true")
		call("BUILD_ID=1", "--up").passes()
		call("JOB_NAME=other", "--up").fails()
		call("JOB_NAME=other", test...).fails().says(`this job's Up has not passed`)
		call("BUILD_ID=2", "--up").passes()
		call("BUILD_ID=1", test...).fails().says(`has been deleted or replaced`)
		call("BUILD_ID=2", test...).passes()

		// The tester gets a single-cluster KUBECONFIG unchanged, so another Up can switch its context.
		own := "BUILD_ID=2 KUBECONFIG=" + w.home(".kube", "config")
		running := call(own, "--artifacts=running", "--test=exec", "--", "sh", "-c", "echo waiting; until [ -e go ]; do sleep 0.1; done").await(`(?m)^waiting$`)
		call(own, "--up", "--cluster-name="+nameB).passes()
		w.write("go", "")
		running.fails().says(`another run switched \S+ to ` + nameB)
	})
}
