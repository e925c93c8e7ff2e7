package test

import (
	"os"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

func TestSandboxCommand(t *testing.T) {
	if isolate.Inside() {
		t.Skip("it makes its own namespaces")
	}
	t.Parallel()
	skip, err := prepare()
	require(t, skip, err)
	w := &world{TB: t, Sandbox: &sandbox.Sandbox{Env: os.Environ()}, ctx: t.Context(), work: t.TempDir()}
	w.setenv("AWS_ACCESS_KEY_ID=real", "JOB_NAME="+jobName)
	sandboxed := func(args ...string) *process { return w.start(append([]string{program("kops-sandbox")}, args...)...) }
	expectExit := func(p *process, want int) {
		if got := p.wait(); got != want {
			t.Errorf("exit %d, want %d", got, want)
		}
	}
	expectExit(sandboxed("--fault=nope", "--", "true"), 125)
	expectExit(sandboxed("--", "no-such-program"), 127)

	own := sandboxed("--", "sh", "-c", `echo "key=$AWS_ACCESS_KEY_ID"; tail -n +3 /proc/net/dev | cut -d: -f1; exit 7`)
	expectExit(own, 7)
	own.says(`key=\n +lo\n`, `nothing is left in the account`)

	leaking := sandboxed(append([]string{"--strict", "--fault=" + string(fault.APIDown), "--"}, unbooted("--up")...)...)
	expectExit(leaking, 124)
	leaking.says(`left in the account:`, `autoscaling-group nodes-`, `bucket k8s-infra-kops-state-`)
}

func TestTargetGroupsMayGoFirst(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const name = "first.k8s.local"
		w.start(unbooted("--up", "--cluster-name="+name, "--create-args=--zones="+region+"a --dns=none --node-count=1")...).passes()
		balancing := sweep.Target{Cluster: name, Regions: []string{region}, Kinds: []string{"load-balancer", "target-group"}}
		must(sweep.Sweep(w.ctx, w.gateway(), balancing, sweep.Options{}))(w)
		w.start(unbooted("--down", "--cluster-name="+name, "--delete-timeout=2m")...).passes().says(`delete cluster: passed`)
		w.expectClean()
	})
}

func TestLatePlaceholdersAreRefused(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.record("api."+clusterName, "A", "192.0.2.99")
		if err := w.changeRecord("CREATE", "api."+clusterName, "A", moto.PlaceholderIPv4); awsx.Code(err) != "InvalidChangeBatch" {
			w.Errorf("creating a record that exists gave %v", err)
		}
		w.check(w.changeRecord("CREATE", "api."+clusterName, "AAAA", moto.PlaceholderIPv6))
	})
}
