//go:build sandboxsuite

// Package suite is a small substitute for Kubernetes' e2e.test in the sandbox. It takes
// the same flags, and checks that their values match the cluster.
package suite

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/reporters"
)

var (
	kubeconfig  = flag.String("kubeconfig", "", "")
	kubeContext = flag.String("context", "", "")
	kubectlPath = flag.String("kubectl-path", "", "")
	host        = flag.String("host", "", "")
	reportDir   = flag.String("report-dir", "", "")
	clusterTag  = flag.String("cluster-tag", "", "")
	zone        = flag.String("gce-zone", "", "")
	nodeArch    = flag.String("node-os-arch", "amd64", "")
	testDriver  = flag.String("storage.testdriver", "", "")
	numNodes    = flag.Int("num-nodes", 0, "")
	prefix      = flag.String("report-prefix", "", "")
	misbehave   = flag.String("misbehave", "", "adds tests that do these, with commas between: fail, flake, hang, depend")
)

func TestMain(m *testing.M) {
	for _, name := range []string{
		"provider", "gce-region", "gce-project", "node-tag", "node-instance-group",
		"non-blocking-taints", "allowed-not-ready-nodes", "master-os-distro", "node-os-distro",
	} {
		flag.String(name, "", "accepted and ignored")
	}
	flag.Bool("gce-multizone", false, "accepted and ignored")
	flag.Bool("disable-log-dump", false, "accepted and ignored")
	m.Run()
}

func TestSuite(t *testing.T) { RunSpecs(t, "Sandbox suite") }

var _ = ReportAfterSuite("JUnit", func(report Report) {
	if err := reporters.GenerateJUnitReport(report, filepath.Join(*reportDir, "junit_"+*prefix+"01.xml")); err != nil {
		Fail(err.Error())
	}
})

func kubectl(args ...string) string {
	GinkgoHelper()
	cmd := exec.CommandContext(context.Background(), *kubectlPath, append([]string{"--kubeconfig=" + *kubeconfig, "--context=" + *kubeContext, "--server=" + *host}, args...)...)
	cmd.Stderr = GinkgoWriter
	out, err := cmd.Output()
	check(err == nil, "kubectl %s: %v", strings.Join(args, " "), err)
	return strings.TrimSpace(string(out))
}

func check(ok bool, format string, args ...any) {
	GinkgoHelper()
	if !ok {
		GinkgoT().Fatalf(format, args...)
	}
}

// newNamespace creates one for a test, as Kubernetes' suite does, and returns kubectl's flag for it.
func newNamespace() string {
	GinkgoHelper()
	name := fmt.Sprint("suite-", time.Now().UnixNano())
	kubectl("create", "namespace", name)
	DeferCleanup(func() { kubectl("delete", "namespace", name, "--wait=false") })
	return "--namespace=" + name
}

func workerLabel(label string) []string {
	GinkgoHelper()
	return strings.Fields(kubectl("get", "nodes", "-l", "node-role.kubernetes.io/node", "-o",
		"jsonpath={.items[*].metadata.labels."+strings.ReplaceAll(label, ".", `\.`)+"}"))
}

var _ = Describe("[Conformance] The cluster", func() {
	It("answers the kubectl that the tester chose", func() {
		var got struct{ ClientVersion, ServerVersion struct{ GitVersion string } }
		err := json.Unmarshal([]byte(kubectl("version", "-o", "json")), &got)
		check(err == nil && got.ClientVersion.GitVersion != "" && got.ServerVersion.GitVersion != "", "versions: %+v, %v", got, err)
	})

	It("is the kubeconfig's current context", func() {
		current := kubectl("config", "current-context")
		check(current == *clusterTag || *kubeContext == *clusterTag, "the context is %q, and --cluster-tag is %q", current, *clusterTag)
	})

	It("has the nodes that the tester announced", func() {
		arches := workerLabel("kubernetes.io/arch")
		check(len(arches) == *numNodes, "there are %d workers, and --num-nodes is %d", len(arches), *numNodes)
		for _, arch := range arches {
			check(arch == *nodeArch, "a worker is %s, and --node-os-arch is %s", arch, *nodeArch)
		}
		zones := kubectl("get", "nodes", "-o", `jsonpath={.items[*].metadata.labels.topology\.kubernetes\.io/zone}`)
		check(*zone != "" && strings.Contains(zones, *zone), "the nodes are in %s, and --gce-zone is %q", zones, *zone)
	})

	It("[k8s.io] Networking serves container logs [Conformance]", func() {
		logs := kubectl("logs", "-n", "kube-system", "-l", "k8s-app=kube-apiserver")
		check(logs != "", "the API server's pod has no logs")
	})

	It("stores what it is given", func() {
		namespace := newNamespace()
		kubectl("create", "configmap", "suite", namespace, "--from-literal=answer=42")
		answer := kubectl("get", "configmap", "suite", namespace, "-o", "jsonpath={.data.answer}")
		check(answer == "42", "read back %q", answer)
	})

	It("comes with a readable storage driver definition, if any", func() {
		if *testDriver != "" {
			data, err := os.ReadFile(*testDriver)
			check(err == nil && strings.Contains(string(data), "DriverInfo"), "--storage.testdriver: %v", err)
		}
	})
})

// Real jobs focus on these tags, and the default skip list removes them all.
var _ = Describe("The API server", func() {
	for _, tag := range []string{"[Slow]", "[Serial]", "[Disruptive]", "[Feature:SELinux]"} {
		It("is ready "+tag, func() {
			answer := kubectl("get", "--raw", "/readyz")
			check(answer == "ok", "/readyz answers %q", answer)
		})
	}
})

var _ = Describe("A test that was asked to", func() {
	if strings.Contains(*misbehave, "fail") {
		It("fail (always)", func() { Fail("it failed as asked") })
	}
	if strings.Contains(*misbehave, "flake") {
		It("flake", func() { check(CurrentSpecReport().NumAttempts > 1, "the first attempt failed as asked") })
	}
	if strings.Contains(*misbehave, "depend") {
		It("depend on each node and on CoreDNS for 30 seconds", func() {
			const readiness = `jsonpath={range .items[*]}{.metadata.uid}={.status.conditions[?(@.type=="Ready")].status} {end}`
			nodes := kubectl("get", "nodes", "-o", readiness)
			newNamespace()
			for range 30 {
				time.Sleep(time.Second)
				check(kubectl("get", "nodes", "-o", readiness) == nodes, "a request went unanswered")
				check(!strings.Contains(kubectl("get", "pods", "-n", "kube-system", "-l", "k8s-app=coredns", "-o", readiness), "False"), "a name was not resolved")
			}
		})
	}
	if strings.Contains(*misbehave, "hang") {
		It("hang", func(context.Context) {
			// It ignores its context, so that Ginkgo cannot write a report in time.
			check(os.WriteFile(filepath.Join(*reportDir, "hanging"), nil, 0o644) == nil, "cannot write to --report-dir")
			time.Sleep(time.Hour)
		})
	}
})
