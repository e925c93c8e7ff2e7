package test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/releases"
)

const (
	latestStable = "https://dl.k8s.io/release/stable.txt"
	oneWorker    = "--create-args=--zones=" + region + "a --node-count=1 --dns=none"
	shortWaits   = "--control-plane-interval=12s --node-interval=3s --post-drain-delay=0s --validate-count=1"
	quickRoll    = "--rolling-update-args=" + shortWaits
)

// upgradeJob is small for a cluster of two machines, and an upgrade of Kubernetes with short waits.
func upgradeJob(more ...string) []string {
	return small(slices.Concat([]string{oneWorker, "--kubernetes-version=1.33.4", "--upgrade-kubernetes-version=1.34.3", quickRoll}, more)...)
}

// expectUpgraded checks a run that went from 1.33.4 to 1.34.3 and ran our tester.
func (p *process) expectUpgraded() {
	w := p.w
	w.Helper()
	p.expectPassed("Up Upgrade Test Down").says(
		`Will modify resources`, `roll cluster: rolling \S+; old machines left: [12] of 2`, `every kubelet report v1.34.3`, `test-package is v1.34.3`, `6 Passed`)
	for key, want := range map[string]string{
		"kubernetes-version": "v1.33.4", "upgrade-kubernetes-version": "v1.34.3", "kubernetes-server-version": "v1.34.3", "job-version": "v1.34.3",
		"test-package-skew-warning": "", "upgrade-pending-changes": "", "upgrade-objects-failed": "0",
	} {
		w.expectMetadata(key, want)
	}
	w.matches("the migrated objects", w.metadata()["upgrade-objects"], `^\d{2,}$`)
	w.matches("the outages", w.metadata()["upgrade-outages"], `the API server for \d`)
	w.matches("the report", w.artifact("report.html"), `outage of the API server`, `New Kubernetes</th><td>v1.34.3`)
}

func TestUpgradeWithReconcile(t *testing.T) {
	scenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
		w.start("kubetest2", "kops", "--up", "--down", "--cloud-provider=aws", smallArgs+" --node-count=1", "--validation-count=1",
			"--kops-version=1.36.2", "--kubernetes-version=1.33.4", "--upgrade-kops-version-marker="+kopsMarker,
			"--upgrade-kubernetes-version="+latestStable, "--test=kops").expectUpgraded()
		w.matches("kops.log", w.artifact("kops.log"), `kops reconcile cluster`)
		w.expectMetadata("upgrade-kops-version", "1.36.2+v1.36.2-1-g0123456789")
	})
}

func TestUpgradeOnGCE(t *testing.T) {
	long(t)
	gceScenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
		w.start(gceJob("--up", "--down", gceArgs+" --node-count=1", "--kubernetes-version=1.33.4",
			"--upgrade-kubernetes-version="+latestStable, quickRoll, "--test=kops")...).expectUpgraded()
	})
}

// loggingKops writes a script that plays one version of kops, and adds a line to the calls for each command.
func loggingKops(t *testing.T, version string) string {
	path := t.TempDir() + "/kops"
	script := fmt.Sprintf(`#!/bin/sh
[ $1 != version ] || exec echo %s
case "$*" in *--help) ;; *) echo %[1]s $1 $2 $KOPS_BASE_URL >> $HOME/calls;; esac
exec %s "$@"
`, version, toolCache.Kops())
	if err := safefile.Write(path, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// expectCalls checks that the calls since the last check include the commands, and that all went to one kops with one base URL.
func (w *world) expectCalls(calls, version, baseURL string, commands ...string) {
	w.Helper()
	w.matches("kops' calls", calls, commands...)
	for line := range strings.Lines(calls) {
		if words := strings.Fields(line); words[0] != version || strings.Join(words[3:], "") != baseURL {
			w.Errorf("the call %q is not one of kops %s with the base URL %q", line, version, baseURL)
		}
	}
}

// takeCalls returns kops' calls before and from the first that matches pattern, and forgets them.
func (w *world) takeCalls(pattern string) (before, from string) {
	w.Helper()
	calls := w.kopsCalls()
	w.check(os.Remove(w.home("calls")))
	at := regexp.MustCompile(`(?m)^` + pattern).FindStringIndex(calls)
	if at == nil {
		w.Fatalf("no call matches %s:\n%s", pattern, calls)
	}
	return calls[:at[0]], calls[at[0]:]
}

func TestUpgradeOfKopsAloneInSeparateCalls(t *testing.T) {
	long(t)
	const a, b, c, urlOfA = "1.36.2", "1.36.3", "1.36.4", "https://artifacts.k8s.io/binaries/kops/1.36.2"
	config := sandbox.Config{Kops: map[string]string{a: loggingKops(t, a), b: loggingKops(t, b)}}
	kopsC := loggingKops(t, c)
	scenario(t, config, func(w *world) {
		// As in a script, every call has the flags that made the cluster.
		call := func(more ...string) *process {
			return w.start(small(append([]string{oneWorker, "--kops-binary-path=", "--kops-version=" + a, quickRoll}, more...)...)...)
		}
		call("--up").passes()
		w.script(`kubetest2 kops --kops-binary-path=$(echo $PWD/_rundir/*/kops) --artifacts=by-path --test=exec -- kops get cluster`).passes()
		_, calls := w.takeCalls("")
		w.expectCalls(calls, a, urlOfA, "create cluster")

		w.as("KOPS_BASE_URL="+urlOfA, small("--kops-binary-path=", "--upgrade-kops-binary-path="+kopsC, "--artifacts=refused")...).
			fails().says(`KOPS_BASE_URL is \S+ for both the old and the new kops`)
		w.takeCalls("")

		call("--upgrade-kops-version-marker="+releases.KopsMarker(b), "--max-upgrade-disruption=0s").
			expectCause("Up !Upgrade", "disruption-exceeded", `the API server for \d`).says(`old machines left: 1 of 2`, `migrate storage: passed`)
		before, after := w.takeCalls(b)
		w.expectCalls(before, a, urlOfA, "get cluster")
		w.expectCalls(after, b, releases.KopsBaseURL(b), "update cluster", "rolling-update cluster", "validate cluster", "toolbox dump")
		w.expectMetadata("kops-version", a)
		call("--upgrade-kops-version-marker="+releases.KopsMarker(b), "--max-upgrade-disruption=1h").passes()
		w.takeCalls("")

		w.check(os.RemoveAll(w.work + "/_rundir"))
		call("--test=exec", "--", "kops", "get", "cluster").passes()
		_, calls = w.takeCalls("")
		w.expectCalls(calls, b, releases.KopsBaseURL(b), "get cluster")

		// A further hop, to a kops that has no URL. Its roll is interrupted, and Down still has the newest kops.
		call("--upgrade-kops-binary-path=" + kopsC).await(`roll cluster: `).signal(syscall.SIGTERM).fails()
		before, after = w.takeCalls(c)
		w.expectCalls(before, b, releases.KopsBaseURL(b), "get cluster")
		call("--down").passes()
		w.expectCalls(after+w.kopsCalls(), c, "", "update cluster", "delete cluster")
		w.expectClean()
	})
}

func TestUpgradeToABuildUnderKubetest2sOwnLifeCycle(t *testing.T) {
	long(t)
	const old = "1.36.1"
	config := sandbox.Config{Kops: map[string]string{old: loggingKops(t, old)}}
	built := loggingKops(t, "1.36.2")
	scenario(t, config, func(w *world) {
		w.kopsCheckout(built)
		args := upgradeJob("--build", "--up", "--down", "--kops-binary-path=", "--kops-version="+old, "--kubernetes-version=1.34.3", "--skip-storage-migration")
		w.start(append([]string{"stock"}, args[2:]...)...).passes().
			says(`the old and the new Kubernetes are the same version, v1.34.3`, `Upgrade: passed`).neverSays(`migrate storage`)
		before, after := w.takeCalls("1.36.2")
		w.expectCalls(before, old, "https://artifacts.k8s.io/binaries/kops/"+old, "create cluster")
		w.expectCalls(after, "1.36.2", "https://builds.example/kops/1.36.2+built", "edit cluster", "rolling-update cluster", "delete cluster")
		w.expectClean()
	})
}

func TestUpgradeRefusesBeforeItChangesAnything(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.start("kubetest2", "kops", "--upgrade-kubernetes-version=1.34.3").fails().says(`the call has no --up and no --cluster-name`)
		for flag, want := range map[string]string{
			"--upgrade-kubernetes-version=1.30.3":           `too old for kops 1.36.2.*raise --upgrade-kubernetes-version`,
			"--upgrade-kops-version=file:///missing/1.37.0": `get new kops: `,
			"--rolling-update-args=--node-intervall=3s":     `(?s)--rolling-update-args: .*unknown flag: --node-intervall`,
			"--upgrade-kops-binary-path=missing":            `--upgrade-kops-binary-path: stat `,
		} {
			w.start(unbooted("--up", oneWorker, "--upgrade-kubernetes-version=1.34.3", flag)...).fails().says(want)
			w.expectClean()
		}

		w.start(unbooted("--up", oneWorker, "--kubernetes-version="+latestStable, "--upgrade-kubernetes-version=https://dl.k8s.io/release/stable-1.34.txt",
			"--upgrade-timeout=1ms", "--dump-timeout=1s")...).expectCause("Up !Upgrade", "upgrade-timeout").says(`Kubernetes are the same version`)
		w.expectMetadata("upgrade-kubernetes-version-warning", "the old and the new Kubernetes are the same version, v1.34.3")

		call := []string{"--upgrade-kubernetes-version=1.34.3", oneWorker, "--validation-wait=3s", "--dump-timeout=1s"}
		w.start(small(call...)...).fails().says(`before the upgrade, the cluster is not ready`).neverSays(`switch versions`)
		elsewhere := "JOB_NAME=another XDG_STATE_HOME=" + w.work
		w.as(elsewhere, small(append(call, "--cluster-name="+localName, "--artifacts=other")...)...).
			fails().says(`this call may not replace its machines`).neverSays(`switch versions`)
		w.as(elsewhere, small(append(call, "--cluster-name=missing.k8s.local", "--artifacts=missing")...)...).
			fails().says(`no record of it, so check --cluster-name and KOPS_STATE_STORE`)
		w.start(unbooted("--down", oneWorker, "--dump-timeout=1s", "--upgrade-kubernetes-version=")...).fails().says(`--upgrade-kubernetes-version is empty, so`)
		w.expectClean()
	})
}

func TestUpgradeFailures(t *testing.T) {
	long(t)
	t.Parallel()
	for name, c := range map[fault.Name]struct{ flag, rule, pattern string }{
		fault.WebhookDiesInUpgrade: {quickRoll, "migration-webhook", `failed for \d+ configmaps, because the API server cannot call the webhook config.sandbox.example`},
		fault.KubeletStaysOld:      {quickRoll, "left-behind", `did not reach node \S+ \(v1.33.4\)\.`},
		fault.NewControlPlaneDown:  {quickRoll + " --validation-timeout=10s", "new-control-plane-down", `the new one, with Kubernetes v1.34.3, did not start`},
	} {
		t.Run(string(name), func(t *testing.T) {
			scenario(t, withOlderKubernetes(t, with(name)), func(w *world) {
				w.start(upgradeJob("--up", "--down", c.flag, "--test=exec", "--", "true")...).expectCause("Up !Upgrade Down", c.rule, c.pattern)
				w.expectClean()
			})
		})
	}
}

// impatientKops plays a kops reconcile that goes on after a drain of seconds, where the real one takes 15 minutes.
const impatientKops = `#!/bin/sh
[ $1 = reconcile ] || exec %[1]s "$@"
for roles in --instance-group-roles=control-plane ""; do
  %[1]s update cluster $3 --yes --create-kube-config=false $roles || exit
  %[1]s rolling-update cluster $3 --yes $roles --fail-on-drain-error=false --drain-timeout=15s ` + shortWaits + ` || exit
done
`

func TestUpgradeResumesAfterABlockedDrain(t *testing.T) {
	long(t)
	config := withOlderKubernetes(t, with(fault.DrainBlocked))
	scenario(t, config, func(w *world) {
		kops := "--kops-binary-path=" + w.write("kops", impatientKops, toolCache.Kops())
		w.start(upgradeJob("--up", kops, "--rolling-update-args=")...).
			expectCause("Up !Upgrade", "drain-blocked", `PodDisruptionBudget default/guarded blocked the upgrade: the drain of node \S+ cannot evict pod default/guarded-`).
			says(`allow no disruption, and may block a drain: default/guarded`, `roll cluster: rolling nodes-\S+; old machines left: 1 of 2; the drain of`, `kops gave up on a drain`)
		w.start(small(oneWorker, "--test=exec", "--", "true")...).fails().says(`the last upgrade of \S+ has not passed`)
		w.Faults.Clear(fault.DrainBlocked)
		w.start(upgradeJob("--down")...).passes().says(`resuming the upgrade from kops 1.36.2 and Kubernetes v1.33.4`, `every kubelet report v1.34.3`).neverSays(`same version`)
		w.expectMetadata("upgrade-disruption-seconds", "unknown")
		w.expectClean()
	})
}

func TestUpgradeTimeoutKeepsWhatKopsWasRetrying(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up", oneWorker)...).passes()
		w.check(w.Faults.Set("deny:ec2:CreateLaunchTemplateVersion"))
		job := w.start(small("--down", oneWorker, "--upgrade-kops-version=1.36.2", "--upgrade-timeout=90s")...)
		job.expectCause("Up !Upgrade Down", "permission-denied", `^The credentials may not call EC2 CreateLaunchTemplateVersion .*for LaunchTemplate/`, `--upgrade-timeout of 1m30s: no group is rolling yet`)
		w.expectClean()
	})
}

func TestSignalInTheMiddleOfARoll(t *testing.T) {
	long(t)
	scenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
		job := w.start(append([]string{"kubetest2-kops"}, upgradeJob("--up", "--down", "--rolling-update-args=")[2:]...)...)
		job.until("a machine was replaced", func() bool { return !w.reached(machines.Replacing).IsZero() }).signal(syscall.SIGTERM)
		if job.expectCause("Up !Upgrade Down", "aborted", `roll cluster: .*old machines left`); job.wait() != 128+int(syscall.SIGTERM) {
			w.Errorf("exit %d", job.wait())
		}
		w.expectClean()
		w.expectNoProcess(`kops reconcile`)
	})
}

// idleKops plays a kops that finds no machine out of date, as kops does on Azure.
const idleKops = "#!/bin/sh\n[ $1 != version ] || exec echo 1.36.3\n[ $1 = reconcile ] || exec %s \"$@\"\n"

func TestUpgradeOfKopsThatRollsNothingFails(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		kops := "--upgrade-kops-binary-path=" + w.write("new-kops", idleKops, toolCache.Kops())
		w.as("KOPS_BASE_URL=https://builds.example/kops/1.36.2+old", small("--up", oneWorker)...).passes()
		// The record has the URL, though no flag named a build.
		w.as("KOPS_BASE_URL=https://builds.example/kops/1.36.2+old", small(oneWorker, kops, "--artifacts=refused")...).fails().says(`for both the old and the new kops`)
		w.start(small("--down", oneWorker, kops)...).
			expectCause("Up !Upgrade Down", "left-behind", `still has the old kops' node binaries`).says(`a second kops update still has changes to make: modify \w+/`)
		w.expectClean()
	})
}

// BenchmarkUpgrade compares the verb, with its defaults, with a bare kops reconcile of a cluster of two machines.
func BenchmarkUpgrade(b *testing.B) {
	measure(b, withOlderKubernetes(b, sandbox.Config{}), func(w *world) {
		up := small("--up", oneWorker, "--kubernetes-version=1.33.4", "--env-file=env")
		w.start(up...).passes()
		const kops = "set -a; . ./env; $KOPS %s --name=$CLUSTER_NAME"
		w.script(fmt.Sprintf(kops, "edit cluster --set=spec.kubernetesVersion=1.34.3")).passes()
		start := time.Now()
		w.script(fmt.Sprintf(kops, "reconcile cluster --yes")).passes()
		bare := time.Since(start).Seconds()
		w.start(small("--down", oneWorker)...).passes()

		w.start(up...).passes()
		w.start(small("--down", oneWorker, "--upgrade-kubernetes-version=1.34.3", "--validation-count=0")...).passes()
		const settle = 15
		verb := w.span("Upgrade").Duration().Seconds()
		figure(bare, "s-reconcile")
		figure(verb, "s-upgrade")
		figure(w.span("Upgrade / roll cluster").Duration().Seconds(), "s-roll")
		figure(w.span("Upgrade / migrate storage").Duration().Seconds(), "s-migration")
		figure(must(strconv.ParseFloat(w.metadata()["upgrade-objects"], 64))(w), "objects")
		figure(verb/(bare+settle), "times-reconcile-and-settle")
	})
}
