package test

import (
	"slices"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

// A rootCause is a fault, the rule that explains it, and the dumped log that has its distinctive fact.
type rootCause struct {
	fault           fault.Name
	rule, log, fact string
}

// cannotClear are the faults for which Up does not wait out its limit.
var cannotClear = []fault.Name{fault.NodeupMissing, fault.UnsupportedDistro, fault.NodeBinaryMissing, fault.FeatureGateRemoved, fault.APIServerFlagRemoved}

// wait is --validation-wait. Where Up ends early, it leaves a busy machine the time to read the logs twice.
func (c rootCause) wait(short string) string {
	if slices.Contains(cannotClear, c.fault) {
		return "--validation-wait=60s"
	}
	return "--validation-wait=" + short
}

func (c rootCause) check(job *process) {
	job.w.Helper()
	job.fails().w.matches(c.log, job.w.artifact(c.log), c.fact)
	job.expectCause("!Up", c.rule, c.fact)
	if slices.Contains(cannotClear, c.fault) {
		job.says(`instance \S+ can never join`, `Where: +\S+\.log:\d+\n(?s:.*)Led to: `)
	} else {
		job.neverSays(`can never join`)
	}
}

// startWithAPIServer holds kops at its last call, which writes the placeholder records, until the API server is ready.
// A short --validation-wait is then enough on a busy machine too.
func (w *world) startWithAPIServer(args ...string) *process {
	ready := make(chan struct{})
	defer close(ready)
	w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
		if call.Operation == "ChangeResourceRecordSets" {
			return ready
		}
		return nil
	})
	return w.start(args...).until("the API server is ready", func() bool { return !w.reached(machines.APIReady).IsZero() })
}

func TestRootCauseOfANodeThatIsNotReady(t *testing.T) {
	t.Parallel()
	// kops names the directory of a machine that has not joined by its address.
	for _, c := range []rootCause{
		{fault.NodeupMissing, "node-asset", "diagnostics/console/*.log", `https://artifacts.k8s.io/\S+/nodeup`},
		{fault.UnsupportedDistro, "unsupported-image", "198.*/cloud-init-output.log", `ubuntu-20\.04`},
		{fault.BootstrapRefused, "bootstrap-refused", "cluster-info/kube-system/kops-controller-*/kops-controller.log", `verify err|acceptable node role`},
		{fault.NodeBinaryMissing, "node-asset", "198.*/kops-configuration.log", `https://dl.k8s.io/\S+/kubelet`},
		{fault.FeatureGateRemoved, "component-config", "198.*/kubelet.log", `InTreePluginAWSUnregister`},
		{fault.CNICrashes, "component-failed", "cluster-info/kube-system/cilium-*/cilium-agent.previous.log", `direct routing device`},
	} {
		t.Run(string(c.fault), func(t *testing.T) {
			long(t, "feature-gate-removed")
			scenario(t, with(c.fault), func(w *world) {
				c.check(w.startWithAPIServer(small("--up", c.wait("12s"))...))
			})
		})
	}
}

func TestRootCauseOfAnAPIServerThatIsDown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rootCause
		scenario func(*testing.T, sandbox.Config, func(*world))
		job      func(...string) []string
	}{
		{rootCause{fault.APIServerFlagRemoved, "component-config", "*/kube-apiserver.log", `unknown flag: --cloud-provider`}, scenario, small},
		{rootCause{fault.ControlPlaneImageMissing, "image-pull", "*/containerd.log", `registry.k8s.io/kube-apiserver:v1\.34\.3`}, scenario, small},
		{rootCause{fault.EtcdVolumeStuck, "etcd-volume", "*/etcd.log", `Error attaching volume "a-etcd-main-`}, gceScenario, gceJob},
	} {
		t.Run(string(c.fault), func(t *testing.T) {
			long(t, "apiserver-flag-removed")
			c.scenario(t, with(c.fault), func(w *world) {
				c.check(w.start(c.job("--up", c.wait("4s"))...))
			})
		})
	}
}
