package test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// wrap runs a script under kops-e2e run. In the script, the function job makes a call with these flags.
func (w *world) wrap(job []string, text string, flags ...string) *process {
	script := w.write("job.sh", "#!/bin/bash\nset -eu\njob() { %s \"$@\"; }\necho $$ >pid\n%s\n", shell.Join(job), text)
	return w.start(append(append([]string{"kops-e2e", "run"}, flags...), "--", script)...)
}

func TestAScriptThatFailsBetweenItsCallsIsRed(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const script = `job --down
trap 'job --down' EXIT
job --up
set -x
test -z "${BREAK-}" || { echo "two nodes are stale:" >&2; echo "a b" >&2; exit 7; }`
		w.wrap(unbooted(), script).expectPassed("Down Up Down Script")
		w.matches("the report", w.artifact("report.html"), `id="verdict">Passed<`, `\d machine hours · about \$\d`)

		w.setenv("BREAK=1")
		job := w.wrap(unbooted(), script).expectCause("Down Up Down !Script", "script-failed", `two nodes are stale`)
		if job.wait() != 7 {
			w.Errorf("the run exited with %d, and its script with 7", job.wait())
		}
		w.matches("the report", w.artifact("report.html"), `id="verdict">Failed<`)
		w.expectClean()

		w.setenv("BUILD_ID=2")
		w.start("./job.sh").fails()
		w.matches("the report without the wrapper", w.artifact("report.html"), `id="verdict">These calls passed<`)
	})
}

func TestAScriptThatPassesOverAFailedCallIsGreen(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.wrap(unbooted("--skip-dump"), "job --up\njob --test=exec -- false || true").passes().says(`has passed over a call that failed`)
		w.expectCases("Up !Test Down Script")
		w.expectMetadata("failure-rule", "")
		w.matches("the report", w.artifact("report.html"), `id="verdict">Passed<`, `class="warning">the script has passed over`)
	})
}

func TestTheWrapperDeletesOnlyWhatItsScriptMade(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const noDNS = "--create-args=--zones=" + region + "a --node-count=1 --dns=none"
		w.setenv("JOB_NAME=")
		w.wrap(unbooted("--skip-dump", noDNS), `job --up --cluster-name=kept.k8s.local`, "--keep").passes().says(`--keep leaves the cluster kept.k8s.local`)
		w.wrap(unbooted("--skip-dump", noDNS), `job --up --cluster-name=a.k8s.local
job --up --cluster-name=b.k8s.local
job --cluster-name=kept.k8s.local --test=exec -- true
echo "it is over"; false`).fails().says(`Cause: The script exited with status 1, after "it is over"`, `deleted the cluster a\.`, `deleted the cluster b\.`)
		w.expectMetadata("failure-rule", "script-failed")
		w.expectCount("vpc", 1)
		w.start("kops-e2e", "down").passes().says(`deleted the cluster kept\.`)
		w.expectClean()
	})
}

func TestTheWrapperOutlastsItsScriptsFiles(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.setenv("MY_TOKEN=not-for-the-artifacts")
		w.wrap(unbooted("--skip-dump"), `export XDG_STATE_HOME=$PWD/state
job --up
echo $MY_TOKEN >$ARTIFACTS/notes.txt
rm -r state`).expectPassed("Up Down Script")
		w.matches("the script's file", w.artifact("notes.txt"), `^\[redacted\]\n$`)
	})
}

func TestTheCauseOfAScriptWithTwoClusters(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		const noDNS = "--create-args=--zones=" + region + "a --node-count=1 --dns=none"
		w.wrap(unbooted("--skip-dump", noDNS), `trap 'job --down --cluster-name=b.k8s.local; job --down --cluster-name=a.k8s.local' EXIT
job --up --cluster-name=a.k8s.local
job --up --cluster-name=b.k8s.local
job --cluster-name=b.k8s.local --test=exec -- false`).fails()
		w.expectMetadata("failure-rule", "command-failed")
		w.wrap(unbooted("--skip-dump", noDNS), "job --up &\nuntil ls $ARTIFACTS/kops.log; do sleep 0.1; done; sleep 2").fails().says(`ended while a call of the deployer was running`)
		w.expectClean()
	})
}

func TestAStoppedScriptLeavesNothing(t *testing.T) {
	t.Parallel()
	const between, inCall = "job --up\necho waiting\nsleep 1000", "job --up --test=exec -- sh -c 'echo wai\"\"ting; sleep 1000'"
	for name, c := range map[string]struct {
		script, cases, rule string
		// killsScript sends SIGKILL to the script, and otherwise the wrapper gets SIGTERM.
		killsScript bool
	}{
		"SIGTERM in a call":     {"trap 'job --down' EXIT\n" + inCall, "Up !Test Down !Script", "aborted", false},
		"SIGTERM between calls": {between, "Up Down !Script", "aborted", false},
		"SIGKILL in a call":     {inCall, "Up !Test Down !Script", "aborted", true},
		"SIGKILL between calls": {between, "Up Down !Script", "script-failed", true},
	} {
		t.Run(name, func(t *testing.T) {
			long(t, "SIGTERM_in_a_call", "SIGKILL_in_a_call")
			scenario(t, noBoot(), func(w *world) {
				job, want := w.wrap(unbooted(), c.script).await(`(?m)^waiting`), 128+int(syscall.SIGTERM)
				if c.killsScript {
					want = 128 + int(syscall.SIGKILL)
					w.check(syscall.Kill(must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(w.work+"/pid"))(w)))))(w), syscall.SIGKILL))
				} else {
					job.signal(syscall.SIGTERM)
				}
				if job.wait() != want {
					w.Errorf("the run exited with %d, want %d", job.wait(), want)
				}
				w.expectMetadata("failure-rule", c.rule)
				w.expectCases(c.cases)
				w.expectClean()
				w.expectNoProcess(`sleep.1000`)
			})
		})
	}
}

func TestTheWrapperRunsOurPrograms(t *testing.T) {
	scenario(t, sandbox.Config{NoAWS: true}, func(w *world) {
		decoy := w.write("decoy/kubetest2-kops", "#!/bin/sh\necho another deployer\n")
		w.setenv("PATH=" + strings.TrimSuffix(decoy, "/kubetest2-kops") + ":" + w.Env.Get("PATH"))
		w.wrap([]string{"kubetest2", "kops"}, "job --version").passes().says(`(?m)^kubetest2-kops `, `made no call of this deployer`).neverSays(`another deployer`)
		w.matches("the warning", w.metadata()["script-warning"], `made no call`)
		// kOps' scripts install upstream's deployer where ours is.
		w.script(`mkdir own; cp "$(command -v kops-e2e)" ` + program("kubetest2-kops") + ` own
own/kops-e2e run -- sh -c 'mv decoy/kubetest2-kops own; kubetest2-kops --version'`).passes().says(`(?m)^kubetest2-kops `)
		if code := w.start("kops-e2e", "run", "./missing.sh").fails().says(`could not be started.*\n  At fault: the harness`).wait(); code != 127 {
			w.Errorf("a missing script gives %d", code)
		}
	})
}

func TestTheWrapperRenewsTheLease(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		job := otherCloud("gce", w.kops, "--boskos-location="+w.boskos, fastHeartbeat)
		// The script waits, and then has Boskos reclaim any lease that was not renewed in the last three seconds.
		w.wrap(job, fmt.Sprintf("job --build\nsleep 5\ncurl -sS -XPOST '%s/reset?type=gce-project&state=busy&dest=free&expire=3s'", boskosURL)).passes().says(`\{\}`)
		w.expectLease("dirty", "users")
	})
}

func TestTheWrapperRenewsTheExpiry(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.wrap(unbooted("--skip-dump"), "job --up --cluster-ttl=20s\nsleep 25\nkops-e2e janitor --yes --account=123456789012\njob --test=exec -- true").expectPassed("Up Test Down Script")
	})
}

func TestAScriptsUpgradeIsInTheMetadata(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		const script = `KOPS_BASE_URL=https://builds.example/a/1.36.2 job --up --kubernetes-version=1.33.4 --env-file=env
. ./env; export KOPS_STATE_STORE
$KOPS edit cluster $CLUSTER_NAME --set=spec.kubernetesVersion=1.34.3
KOPS_BASE_URL=https://builds.example/$B/1.36.2 job --down`
		for _, b := range []string{"b", "c"} {
			w.setenv("B=" + b)
			w.wrap(unbooted("--skip-dump"), script, "--artifacts="+map[string]string{"b": "green", "c": "_artifacts"}[b]).passes()
		}
		for key, want := range map[string]string{
			"kops-base-url": "https://builds.example/a/1.36.2", "upgrade-kops-base-url": "https://builds.example/c/1.36.2", "upgrade-kops-version": "1.36.2",
			"kubernetes-version": "v1.33.4", "upgrade-kubernetes-version": "v1.34.3", "upgrade-kubernetes-base-url": "https://dl.k8s.io/release/v1.34.3",
		} {
			w.expectMetadata(key, want)
		}
		w.start("kops-e2e", "diff", "green", "_artifacts").passes().says(`kops version after the upgrade: \S+/b/1.36.2 -> \S+/c/1.36.2`)
	})
}

func TestALaptopNeedsOneFlag(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("JOB_NAME=", "USER=me", "KOPS_DNS_DOMAIN=nobody.example")
		w.start("kubetest2", "kops", "--up", "--cloud-provider=aws", "--kubernetes-version=").fails().says(`--up needs --kubernetes-version`)
		w.start("kubetest2", "kops", "--up", "--cloud-provider=aws").passes().says(`kops is 1\.\d+\.\d+: `, `kubernetes is v1\.\d+\.\d+: .*stable`, `is up\.`).neverSays(`✓ .* 0s  passed`)
		w.start("kops-e2e", "logs", "--artifacts=logs").passes().says(`are in:\n/\S+/logs\n`)
		w.matches("the journals", w.artifact("../logs/i-*/journal.log"), `(?s)(Started kubelet.*){5}`)
		w.artifact("../logs/cluster-info/kube-system/coredns-*/coredns.log")
		w.write("of-b/.cluster", "%s", nameB)
		w.start("kops-e2e", "logs", "--artifacts=of-b").passes().says(`are in:\n\S+/of-b/other-clusters/e2e-me\.`)
		w.start("kops-e2e", "down").passes()
		w.expectClean()
	})
}
