package test

import (
	"os"
	"testing"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func TestSandboxCommand(t *testing.T) {
	if isolate.Inside() {
		t.Skip("it makes its own namespaces")
	}
	if testing.Short() {
		t.Skip("it needs the sandbox")
	}
	t.Parallel()
	skip, err := prepare()
	require(t, skip, err)
	needs(t, func(c *tools.Cache) { c.DNS = true })
	w := &world{TB: t, Sandbox: &sandbox.Sandbox{Env: os.Environ()}, ctx: t.Context(), work: t.TempDir()}
	w.setenv("AWS_ACCESS_KEY_ID=real", "JOB_NAME="+jobName)
	sandboxed := func(args ...string) *process { return w.start(append([]string{program("kops-sandbox")}, args...)...) }
	expectExit := func(p *process, want int) {
		if got := p.wait(); got != want {
			t.Errorf("exit %d, want %d", got, want)
		}
	}
	expectExit(sandboxed("--fault=nope", "--", "true"), 125)
	malformed := sandboxed("--fault=deny:ec2", "--", "true")
	expectExit(malformed, 125)
	malformed.says(`does not have three parts; write EFFECT:SERVICE:ACTION.*, such as deny:ec2:`)
	sandboxed("--list-faults").passes().says(`(?m)^api-down `, `--fault EFFECT:SERVICE:ACTION`, `while=FILE`)
	expectExit(sandboxed("--", "no-such-program"), 127)

	own := sandboxed("--", "sh", "-c", `echo "key=$AWS_ACCESS_KEY_ID"; tail -n +3 /proc/net/dev | cut -d: -f1; exit 7`)
	expectExit(own, 7)
	own.says(`key=\n +lo\n`, `nothing is left in the account`)

	denied := sandboxed("--fault=deny:sts:*,while=on", "--fault=fail:ec3:*", "--", "sh", "-c", "kops-e2e janitor --regions="+region+" && touch on && ! kops-e2e janitor")
	denied.passes().says(`AccessDenied`, `the fault fail:ec3:\* matched no call`).neverSays(`the fault deny:`)

	leaking := sandboxed(append([]string{"--strict", "--fault=" + string(fault.APIDown), "--"}, unbooted("--up")...)...)
	expectExit(leaking, 124)
	leaking.says(`left in the account:`, `autoscaling-group nodes-`, `bucket k8s-infra-kops-state-`)
}

func TestTargetGroupsMayGoFirst(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const name = "first.k8s.local"
		w.start(unbooted("--up", "--cluster-name="+name, "--create-args=--zones="+region+"a --dns=none --node-count=1")...).passes()
		balancing := sweep.Target{Cluster: name, Regions: []string{region}, Kinds: []string{"load-balancer", "target-group"}}
		must(sweep.Sweep(w.ctx, w.awsSweeper(), balancing, sweep.Options{}))(w)
		w.start(unbooted("--down", "--cluster-name="+name, "--delete-timeout=2m")...).passes().says(`delete cluster: passed`)
		w.expectClean()
	})
}

func TestLatePlaceholdersAreRefused(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.record("api."+clusterName, "A", "192.0.2.99")
		if err := w.changeRecord("CREATE", "api."+clusterName, "A", emulated.PlaceholderIPv4); awscloud.ErrorCode(err) != "InvalidChangeBatch" {
			w.Errorf("creating a record that exists gave %v", err)
		}
		w.check(w.changeRecord("CREATE", "api."+clusterName, "AAAA", emulated.PlaceholderIPv6))
	})
}

func TestCheckpoint(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		if w.Restore(w.ctx) == nil {
			w.Error("a restore without a checkpoint passed")
		}
		m := w.maker(clusterName, awscloud.OwnedTags(clusterName))
		for volumes := 1; volumes <= 2; volumes++ {
			m.volume()
			w.check(w.Checkpoint(w.ctx))
			for range 2 {
				w.sweep(clusterName, sweep.Options{})
				w.expectCount("volume", 0)
				m.address()
				w.check(w.Restore(w.ctx))
				w.expectCount("volume", volumes)
				w.expectCount("elastic-ip", 0)
			}
		}
	})
}
