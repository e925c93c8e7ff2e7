package test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/realnode"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// withRealNodes runs a script in kops-sandbox --real-nodes. It returns the process, whose world is outside the sandbox.
func withRealNodes(t *testing.T, script string) *process {
	long(t)
	if isolate.Inside() {
		t.Skip("it makes its own namespaces")
	}
	t.Parallel()
	needs(t, func(c *tools.Cache) { c.RealNodes, c.Conformance = true, true })
	require(t, true, realnode.CheckHost())
	skip, err := prepare()
	require(t, skip, err)
	w := &world{TB: t, Sandbox: &sandbox.Sandbox{Env: os.Environ()}, ctx: t.Context(), work: t.TempDir()}
	w.setenv("JOB_NAME="+jobName, "ARTIFACTS="+filepath.Join(w.work, "artifacts"), "TMPDIR="+t.TempDir())
	return w.start(program("kops-sandbox"), "--real-nodes", "--conformance", "--strict", "--boot-time=1s",
		"--", "sh", "-ec", "echo cgroup $KOPS_SANDBOX_CGROUP\n"+script)
}

const upWithRealNodes = "kubetest2 kops --up --kops-version=1.36.2 --kubernetes-version=1.34.3 --validation-count=1 "

// cgroups returns the host's cgroups of the sandbox that p runs. None can be removed while it holds a process.
func (p *process) cgroups() (found []string) {
	name := regexp.MustCompile(`cgroup (kops-sandbox-\w+)`).FindStringSubmatch(p.output())
	if name == nil {
		p.w.Fatal("the sandbox has not named its cgroup")
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name[1] {
			found = append(found, path)
		}
		return nil // Other cgroups come and go.
	})
	return found
}

func TestPodsRunOnRealNodes(t *testing.T) {
	job := withRealNodes(t, upWithRealNodes+`--cloud-provider=aws --create-args="--dns=public --topology=private --bastion --node-count=1"
echo 'echo $((6 * 7)); sudo systemctl is-active kubelet; sudo sh -c "echo 1 >/proc/sys/vm/drop_caches" || echo refused' | kops-e2e ssh
kubetest2 kops --down --test=kops -- --parallel=3 \
  --focus-regex='DNS should provide DNS for the cluster|should deny crd creation|Services should serve a basic endpoint from pods'`)
	job.passes().says(`42\nactive\n(?s:.*)refused`, `Tests: 3 passed, 0 failed`, `nothing is left in the account`)
	readAll := func(name string) (text string) {
		for _, file := range must(filepath.Glob(filepath.Join(job.w.work, "artifacts", "i-*", name)))(job.w) {
			text += string(must(os.ReadFile(file))(job.w))
		}
		return text
	}
	job.w.matches("the journals", readAll("journal.log"), `systemd-journald\[\d+\]: Journal started`, `containerd\[\d+\]: .*PullImage .*agnhost`)
	job.w.matches("the DNS add-on's log", readAll("dns-controller.log"), `dnscontroller\.go`)
	for _, name := range must(filepath.Glob(filepath.Join(job.w.work, "artifacts", "i-*", "*.log")))(job.w) {
		// An empty log is an error, and has no finding.
		if d, _ := diagnose.Log(t.Context(), bytes.NewReader(must(os.ReadFile(name))(job.w))); len(d.Findings) > 0 {
			t.Errorf("%s of a healthy machine gives: %s", name, d.Findings[0].Summary)
		}
	}
	if left := job.cgroups(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAnUpgradeOnRealNodes(t *testing.T) {
	job := withRealNodes(t, `kubetest2 kops --up --down --skip-dump --cloud-provider=aws --create-args="--dns=none --node-count=1" --validation-count=1 \
  --kops-version=1.36.2 --kubernetes-version=1.33.4 --upgrade-kubernetes-version=1.34.3 --upgrade-timeout=8m '`+quickRoll+`' \
  --test=exec -- kubectl run hello --image=busybox --restart=Never --attach -- nslookup kubernetes.default.svc.cluster.local`)
	job.passes().says(`Address: 100\.64\.0\.1\n`)
}

func TestAKilledSandboxLeavesNoNode(t *testing.T) {
	job := withRealNodes(t, upWithRealNodes+`--cloud-provider=gce --gcp-project=sandbox-project --create-args=--node-count=1
kops-e2e ssh -- sudo journalctl -u kubelet | grep -c 'Started kubelet'
echo waiting for a signal
sleep 1000`)
	job.await("waiting for a signal")
	if len(job.cgroups()) == 0 {
		t.Fatal("the running sandbox has no cgroup")
	}
	job.signal(syscall.SIGKILL)
	ctx, cancel := poll.Within(t.Context(), scenarioLimit)
	defer cancel()
	for len(job.cgroups()) > 0 {
		job.w.check(poll.Sleep(ctx, 100*time.Millisecond))
	}
}

func TestAKilledKubeletIsTheCause(t *testing.T) {
	job := withRealNodes(t, upWithRealNodes+`--cloud-provider=aws --create-args="--dns=none --node-count=1"
worker=$(kubectl get nodes -l node-role.kubernetes.io/node -o jsonpath='{.items[0].metadata.name}')
(
  until kubectl get namespaces | grep -q '^configmap-'; do sleep 1; done
  kops-e2e ssh "$worker" -- sudo systemctl stop kubelet
  echo "stopped the kubelet of $worker"
  sleep 320 # A test waits five minutes for its pod.
  kops-e2e ssh "$worker" -- sudo systemctl start kubelet
) &
kubetest2 kops --down --test=kops -- --parallel=3 --ginkgo-args=--fail-fast \
  --focus-regex='ConfigMap should be consumable from pods in volume.*\[Conformance\]'`)
	job.fails()
	worker := regexp.MustCompile(`stopped the kubelet of (\S+)`).FindStringSubmatch(job.output())
	if worker == nil {
		t.Fatal("no kubelet was stopped")
	}
	job.says(`Cause: .* ran while node ` + worker[1] + ` was not ready .*Kubelet stopped posting node status`)
}
