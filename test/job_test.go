package test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

func TestTheJobAsWritten(t *testing.T) {
	timeline := machines.Timeline{DNS: 5 * time.Second, Joined: 7 * time.Second, Healthy: 9 * time.Second}
	config := withRealDNS(t, sandbox.Config{Timeline: timeline, Terminate: 3 * time.Second, Unblock: 2 * time.Second})
	scenario(t, config, func(w *world) {
		w.setenv("PATH=" + program("")) // No kubectl, gsutil or gcloud.
		job := w.start(prowJob()...).expectPassed("Up Test Down")
		job.says(`Will create resources`, `external-dns has not written it`, `6 Passed`)
		job.neverSays(`Error:|error:|FAIL|timed out|panic|LimitExceeded|\x1b\[`)
		w.matches("the machines' journals", w.artifact("i-*/journal.log"), `(?s)(Started kubelet.*){5}`)
		w.matches("toolbox-dump.yaml", w.artifact("toolbox-dump.yaml"), `sshUser: ubuntu`)
		w.matches("cluster.yaml", w.artifact("cluster.yaml"), `name: `+clusterName, `203\.0\.113\.7/32`, `discoveryStore: s3://k8s-infra-kops-discovery-`)
		w.matches("instancegroups.yaml", w.artifact("instancegroups.yaml"), `machineType: c6g.large`, `maxSize: 4`)
		w.matches("a pod's log", w.artifact("cluster-info/kube-system/coredns-*/coredns.log"), `CoreDNS-`)
		if index := w.artifact("dump-index.json"); strings.Contains(index, "reason") {
			w.Errorf("the dump fell short:\n%s", index)
		}
		w.expectMetadata("kubernetes-version", "v1.34.3")
		w.expectMetadata("job-version", "v1.34.3")
		w.matches("the add-on's log", w.artifact("cluster-info/kube-system/external-dns-*/external-dns.log"), `9 record\(s\) in zone .* were successfully updated`)
		// kops does not know the newer form of external-dns' claims.
		job.says(`kops left 3 resources behind`, `dns-record a-api\.`+clusterName+` TXT in `)
		if settled := w.span("Test").Start.Sub(w.reached(machines.Healthy)); settled < 14*time.Second {
			w.Errorf("the tests began %s after the cluster was healthy, before it had settled", settled)
		}
	})
}

func TestUnderKubetest2sOwnLifeCycle(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		args := small("--up", "--down", "--test=exec", "--", "sh", "-c", `kubectl get nodes && \$KOPS get cluster`)
		w.start(append([]string{"stock"}, args[2:]...)...).passes().says(`Ready`, clusterName+`\s+aws`)
		w.expectCases("Up Test Down")
		w.artifact("i-*/kubelet.log")
		w.expectClean()
	})
}

var readOnly = regexp.MustCompile(`^(Get|List|Describe|Head)`)

func TestBadInputCreatesNothing(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		for _, c := range []struct {
			env, flag, says string
		}{
			{"KOPS_DNS_DOMAIN=nobody.example", "", `no Route 53 hosted zone .* set KOPS_DNS_DOMAIN`},
			{"", "--ssh-private-key=missing", `SSH private key .*missing: .*no such file`},
			{"", "--kops-binary-path=missing", `--kops-binary-path: .*no such file`},
			{"", "--template-path=missing", `--template-path: .*no such file`},
			{"", "--create-args=--node-size=z9.nothing", `no region has 1 zone with c5.large and z9.nothing`},
			{"", "--create-args=--zones=eu-west-1a --no-such-flag", `(?s)\$ .* create cluster .*unknown flag: --no-such-flag`},
			{"", smallArgs + " --dns-zone=" + sandbox.DefaultZone, `external-dns needs the zone's ID`},
			{"", "--kubernetes-version=1.29.4", `Cause: The job's kops no longer supports its Kubernetes: v1.29.4 is too old for kops 1.36.2`},
			{"", "--pre-test-cmd=./missing.sh", `missing.sh, the first command after Up, cannot be run`},
			{"KUBECONFIG=" + w.write("broken", "{{"), "", `KUBECONFIG: kops could not add`},
		} {
			env, before := w.Env, len(w.AWS.Calls())
			w.setenv(c.env)
			w.start(small("--up", "--down", c.flag)...).fails().says(c.says)
			// Only kops can validate its own flags, and the state store must exist before kops runs.
			for _, call := range w.AWS.Calls()[before:] {
				if !readOnly.MatchString(call.Operation) && !strings.Contains(c.flag, "--no-such-flag") {
					w.Errorf("%s%s led to the call %s", c.env, c.flag, call)
				}
			}
			w.Env = env
			w.expectClean()
		}
	})
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.check(login.GenerateKey(w.home("key")))
		key := w.write("key", "\ufeff%s", strings.ReplaceAll(string(must(os.ReadFile(w.home("key")))(w)), "\n", "\r\n"))
		w.setenv("KUBE_SSH_KEY_PATH=/etc/not-mounted", "AWS_SSH_PRIVATE_KEY_FILE="+key)
		w.start(small("--up")...).passes().says(`going on without KUBE_SSH_KEY_PATH: there is no file /etc/not-mounted`)
		w.start(small("--down")...).expectPassed("Up Down")
		w.matches("the machines' journals", w.artifact("i-*/journal.log"), `(?s)(Started kubelet.*){3}`)
	})
}
