package test

import (
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// ampleWait is a --validation-wait that is long enough for a healthy cluster, even on a busy machine.
const ampleWait = "--validation-wait=35s"

func TestFaultIsTheCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault fault.Name
		rule  string
		says  []string
	}{
		{fault.DNSNeverWritten, "permission-denied", []string{`^The role external-dns\.kube-system\.sa\.\S+ of external-dns may not call route53:ChangeResourceRecordSets`}},
		{fault.DNSOnlyAAAA, "dns-placeholder", []string{`the A record is the placeholder 203.0.113.123, though the AAAA record is written`, `pod external-dns-\S+ is running`}},
		{fault.DNSNotServed, "dns-not-served", nil},
		{fault.DNSStaleResolver, "dns-stale-resolver", []string{`for up to \d+ more seconds`}},
		{fault.APIDown, "api-down", []string{`^The API server at `, `cannot be reached by the control plane's own address either`}},
		{fault.WebhookNoEndpoints, "webhook-unreachable", []string{`policy.sandbox.example has no ready endpoints behind service kube-system/policy-webhook`}},
		{fault.WebhookUnreachable, "webhook-unreachable", []string{`policy.sandbox.example cannot be reached .*dial tcp 203.0.113.9`}},
		{fault.APIServiceDown, "apiservice-down", []string{`v1beta1.metrics.k8s.io is not available`}},
		{fault.KubeletNoCert, "kubelet-certificate", []string{`csr-serving is pending`}},
		{fault.NodeNeverJoins, "node-not-joined", []string{`instance i-\w+ of group nodes-\S+ has not joined`}},
		{fault.PodCrashLoop, "component-failed", []string{`kube-system/coredns-`, `plugin/loop`}},
		{fault.PodImagePull, "image-pull", []string{`kube-system/coredns-`, `registry.example/coredns:sandbox`}},
		{fault.InstanceQuota, "quota", []string{`vCPU limit of 32`}},
	} {
		t.Run(string(c.fault), func(t *testing.T) {
			long(t, "dns-never-written", "api-down", "pod-crash-loop", "webhook-no-endpoints", "node-never-joins")
			config := with(c.fault)
			if strings.HasPrefix(string(c.fault), "dns-") {
				config = withRealDNS(t, config)
			}
			scenario(t, config, func(w *world) {
				job := w.start(small("--up", "--down", ampleWait, "--test=exec", "--", "true")...)
				if c.fault == fault.InstanceQuota {
					job.await(`instances: waiting for instances .*vCPU limit`).neverSays(`is not ready: gave up`)
				}
				job.expectCause("!Up Down", c.rule, c.says...)
				w.expectClean()
				if c.fault == fault.NodeNeverJoins {
					w.matches("the console", w.artifact("diagnostics/console/i-*.log"), `(?s)^[^\n]*Linux version.*Running nodeup`)
				}
			})
		})
	}
}

// The test clears the faults one by one, each only after the deployer has reported it.
func TestTestsWaitForEachLink(t *testing.T) {
	long(t)
	scenario(t, with(fault.DNSOnlyAAAA, fault.DNSStaleResolver, fault.KubeletNoCert), func(w *world) {
		job := w.start(small("--up", "--down", "--test=exec", "--", "echo", "testing")...)
		for _, link := range []struct {
			fault fault.Name
			says  string
		}{
			{fault.DNSOnlyAAAA, `external-dns has not written it: .* the A record is the placeholder .* the AAAA record is written`},
			{fault.DNSStaleResolver, `your resolver still holds the old answer, for up to \d+ more seconds`},
			{fault.KubeletNoCert, `the kubelet of node i-\w+ does not answer .*tls: internal error.* csr-serving is pending`},
		} {
			job.await(link.says).neverSays(`Up: passed`)
			w.Faults.Clear(link.fault)
		}
		job.expectPassed("Up Test Down")
		w.start("kops-e2e", "explain", w.write("log", "%s", job.output())).passes().says(`Nothing here shows a failure`, `(?s)cleared.*external-dns.*resolver.*kubelet`)
	})
}

func TestRelapseRestartsTheSettleTime(t *testing.T) {
	long(t)
	scenario(t, with(fault.PodRelapse, fault.NameServersUnreachable), func(w *world) {
		const settle = 10 * time.Second
		job := w.start(small("--up", "--validation-count=", "--validation-settle="+settle.String())...).await(`coredns-\S+ is waiting: CrashLoopBackOff`)
		cleared := time.Now()
		w.Faults.Clear(fault.PodRelapse)
		job.passes()
		if up := w.span("Up").End; up.Sub(cleared) < settle || cleared.Before(w.reached(machines.Healthy)) {
			w.Errorf("Up ended %s after the relapse did", up.Sub(cleared))
		}
	})
}

func TestARolloutThatIsNotCriticalFailsNoUp(t *testing.T) {
	long(t)
	scenario(t, with(fault.KubeletNoCert), func(w *world) {
		job := w.start(small("--up", "--validation-wait=2m")...).await(`csr-serving is pending`)
		// A paused Deployment gets no pod.
		w.start("kubectl", "-n", "kube-system", "create", "-f", w.write("relay.yaml", `# YAML
{apiVersion: apps/v1, kind: Deployment, metadata: {name: hubble-relay},
  spec: {paused: true, selector: {matchLabels: {app: relay}}, template: {metadata: {labels: {app: relay}}, spec: {containers: [{name: relay, image: relay}]}}}}`)).passes()
		job.await(`Deployment hubble-relay`)
		w.Faults.Clear(fault.KubeletNoCert)
		job.passes()
		if gate := w.span("Up / wait until ready / workloads"); gate.Result != step.Warned {
			w.Errorf("the workloads gate has %s", gate.Result)
		}
	})
}

func TestUnreadyBudgetAndWarnings(t *testing.T) {
	long(t)
	scenario(t, with(fault.NodeNeverJoins, fault.APIServiceDown), func(w *world) {
		w.start(small("--up", "--max-unready-nodes=1", "--warn-gates=extensions")...).passes().says(`allows for these workers, which are not ready: i-`)
		if gate := w.span("Up / wait until ready / extensions"); gate.Result != step.Warned {
			w.Errorf("the extensions gate has %s", gate.Result)
		}
		w.matches("kops' own answer", w.artifact("kops-validate.log"), `has not yet joined`)

		isUp := func(more ...string) *process {
			return w.start(append([]string{"stock", "is-up"}, small(more...)[2:]...)...).passes()
		}
		isUp().says(`up: false, <nil>`)
		// The record supplies Up's --max-unready-nodes.
		isUp("--skip-gates=extensions").says(`up: true, <nil>`)
		w.Faults.Add(fault.CredentialsExpire, 0)
		isUp().says(`up: false, exit status 1`)
		w.Faults.Clear(fault.CredentialsExpire)
		w.start(bareDown...).passes()
		isUp().says(`up: false, <nil>`)
	})
}
