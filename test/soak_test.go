package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

var seeds = flag.Int("seeds", 0, "how many seeds of random faults to run, besides those that once found a fault")

// These seeds always run, because each has found a bug.
var keptSeeds, keptGCESeeds = []int{17713}, []int{}

// A soakFault is a fault that a seed may select.
type soakFault struct {
	fault fault.Name
	// rules are the diagnosis rules that may be reported as the cause. If there are none, the job must pass.
	// They include the symptom of a root cause, since a second fault may keep the dump from saving its log.
	rules []string
	// survivable is set if the job may pass despite the fault, and passing if the fault may be made temporary.
	survivable, passing bool
	// leaks is set if the fault keeps Down from finishing while it lasts.
	leaks bool
	// prepare and trigger inject a fault that the sandbox does not provide, before and after the job starts respectively.
	prepare func(*world)
	trigger func(*process)
}

func scratch(options string, path func(*world) string) func(*world) {
	return func(w *world) {
		w.check(os.MkdirAll(path(w), 0o755))
		w.check(isolate.Scratch(path(w), options))
		w.Cleanup(func() { _ = unix.Unmount(path(w), 0) })
	}
}

func cacheDir(w *world) string     { return w.home(".cache") }
func artifactsDir(w *world) string { return w.artifactPath("") }

func signalling(signals ...os.Signal) func(*process) {
	return func(p *process) { p.signal(signals...) }
}

var soakFaults = []soakFault{
	{fault: fault.MarkerFailsAfterLaunch}, {fault: fault.MarkerMoves}, {fault: fault.ReleasesFlaky}, {fault: fault.KubectlHTML},
	{fault: fault.NameServersUnreachable}, {fault: fault.SSHDown}, {fault: fault.KopsCrashesInDelete},
	{fault: fault.Throttling, passing: true}, {fault: fault.PodRelapse, passing: true},
	{fault: fault.ReleasesDown, rules: []string{"download"}, passing: true},
	{fault: fault.CredentialsExpire, rules: []string{"credentials"}, leaks: true},
	{fault: fault.DeletionBlocked, rules: []string{"deletion-blocked"}, passing: true, leaks: true},
	{fault: fault.KopsCrashesInCreate, rules: []string{"kops-crashed"}},
	{fault: fault.BadImage, rules: []string{"launch-impossible"}},
	{fault: fault.InstanceQuota, rules: []string{"quota"}, passing: true},
	{fault: fault.DNSNeverWritten, rules: []string{"permission-denied", "dns-placeholder"}, passing: true},
	{fault: fault.DNSOnlyAAAA, rules: []string{"dns-placeholder"}, passing: true},
	{fault: fault.DNSNotServed, rules: []string{"dns-not-served", "dns-stale-resolver"}, passing: true},
	{fault: fault.DNSStaleResolver, rules: []string{"dns-stale-resolver"}, passing: true},
	{fault: fault.APIDown, rules: []string{"api-down", "dns-placeholder"}, passing: true},
	{fault: fault.NodeNeverJoins, rules: []string{"node-not-joined"}, passing: true},
	{fault: fault.KubeletNoCert, rules: []string{"kubelet-certificate"}, passing: true},
	{fault: fault.PodCrashLoop, rules: []string{"component-failed", "pod-crash-loop"}, passing: true},
	{fault: fault.PodImagePull, rules: []string{"image-pull", "pod-image-pull"}, passing: true},
	{fault: fault.WebhookNoEndpoints, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.WebhookUnreachable, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.APIServiceDown, rules: []string{"apiservice-down"}, passing: true},
	{fault: fault.NodeupMissing, rules: []string{"node-asset", "node-not-joined"}, passing: true},
	{fault: fault.UnsupportedDistro, rules: []string{"unsupported-image", "node-not-joined"}, passing: true},
	{fault: fault.BootstrapRefused, rules: []string{"bootstrap-refused", "node-not-joined"}, passing: true},
	{fault: fault.NodeBinaryMissing, rules: []string{"node-asset", "node-not-joined"}, passing: true},
	{fault: fault.FeatureGateRemoved, rules: []string{"component-config", "node-not-joined"}, passing: true},
	{fault: fault.ControlPlaneImageMissing, rules: []string{"image-pull", "api-down", "dns-placeholder"}, passing: true},
	{fault: fault.APIServerFlagRemoved, rules: []string{"component-config", "api-down", "dns-placeholder"}, passing: true},
	{fault: fault.EtcdVolumeStuck, rules: []string{"etcd-volume", "api-down", "dns-placeholder"}, passing: true},
	{fault: fault.CNICrashes, rules: []string{"component-failed", "pod-crash-loop", "node-condition"}, passing: true},
	{fault: "full cache", prepare: scratch("size=1m", cacheDir)},
	{fault: "read-only cache", prepare: scratch("ro", cacheDir)},
	{fault: "full artifacts", prepare: scratch("size=200k", artifactsDir), rules: []string{"disk", "tests-failed"}, survivable: true},
	{fault: "read-only artifacts", prepare: scratch("ro", artifactsDir), rules: []string{"disk"}},
	{fault: "SIGTERM", trigger: signalling(syscall.SIGTERM), rules: []string{"aborted"}, survivable: true},
	{fault: "abort", trigger: signalling(syscall.SIGINT, syscall.SIGTERM), rules: []string{"aborted"}, survivable: true},
	{fault: "SIGKILL", trigger: signalling(syscall.SIGKILL), rules: []string{"killed"}, survivable: true, leaks: true},
}

// upgradeFaults have an effect only in a roll, and the soak's job has none.
var upgradeFaults = []fault.Name{fault.WebhookDiesInUpgrade, fault.KubeletStaysOld, fault.DrainBlocked, fault.NewControlPlaneDown, fault.ZoneExhausted, fault.RegionQuota}

// draw picks one or two faults. It picks signals more often than the rest, since a signal can arrive at many points.
func draw(random *rand.Rand, faults []soakFault) []soakFault {
	drawn := []soakFault{faults[random.IntN(len(faults))]}
	second := faults[random.IntN(len(faults))]
	if random.IntN(2) == 0 {
		second = faults[len(faults)-1-random.IntN(3)]
	}
	if second.fault != drawn[0].fault && (second.trigger == nil || drawn[0].trigger == nil) {
		drawn = append(drawn, second)
	}
	return drawn
}

func TestSoakDrawsFromEveryFault(t *testing.T) {
	for _, entry := range fault.Catalogue {
		if !slices.Contains(upgradeFaults, entry.Name) && !slices.ContainsFunc(soakFaults, func(m soakFault) bool { return m.fault == entry.Name }) {
			t.Errorf("%s is never drawn", entry.Name)
		}
	}
}

// A soakCloud is the part of the soak that depends on the cloud.
type soakCloud struct {
	faults []soakFault
	// args follow those of the job, and of the run after it. The last is --create-args.
	args []string
	// addForeign creates the resources that must survive.
	addForeign func(*world)
}

func TestSoak(t *testing.T) {
	soakSeeds(t, sandbox.Config{}, keptSeeds, soakCloud{faults: soakFaults, args: []string{smallArgs}, addForeign: func(w *world) {
		for _, otherCluster := range []string{"a" + clusterName, clusterName + "2"} {
			in := w.maker(otherCluster, sweep.OwnedTags(otherCluster))
			*in.serial = len(otherCluster) + int(otherCluster[0])
			recipes["iam-role"](in.network())
		}
		w.records("sub." + clusterName)
	}})
}

func TestSoakOnGCE(t *testing.T) {
	// Like the real jobs on GCE, this one has no DNS records.
	faults := slices.DeleteFunc(slices.Clone(soakFaults), func(f soakFault) bool {
		return strings.HasPrefix(string(f.fault), "dns-") || f.fault == fault.NameServersUnreachable || f.fault == fault.Throttling
	})
	args := []string{"--cloud-provider=gce", "--gcp-project=" + google.Project, gceArgs}
	soakSeeds(t, withGoogle(t, sandbox.Config{}), keptGCESeeds, soakCloud{faults: faults, args: args, addForeign: func(w *world) {
		for _, otherCluster := range []string{"a" + localName, localName + "2"} {
			w.gceMaker(otherCluster).withNetwork().everything()
		}
	}})
}

func soakSeeds(t *testing.T, config sandbox.Config, kept []int, cloud soakCloud) {
	t.Parallel()
	all := slices.Clone(kept)
	for seed := range *seeds {
		all = append(all, seed)
	}
	config.Terminate = time.Second
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(all))) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			scenario(t, config, func(w *world) { w.soak(rand.New(rand.NewPCG(uint64(seed), 0)), cloud) })
		})
	}
}

var causeInJSON = regexp.MustCompile(`"rule": "([\w-]+)"`)

// expectTopFinding checks the top finding that explain reports for a log or an artifacts directory.
func (w *world) expectTopFinding(source string, rules []string) {
	w.Helper()
	cause := causeInJSON.FindStringSubmatch(w.start("kops-e2e", "explain", "-o", "json", source).passes().output())
	if cause == nil || !slices.Contains(rules, cause[1]) {
		w.Errorf("the cause in %s is %q, want one of %q", source, cause, rules)
	}
}

// endsWithinVerb reports whether a log stops after a step of Up or Down, and before that verb's result.
func endsWithinVerb(log string) bool {
	return slices.ContainsFunc([]string{"Up", "Down"}, func(verb string) bool {
		return strings.Contains(log, "] "+verb+" / ") && !regexp.MustCompile(`\] `+verb+`: (passed|failed)`).MatchString(log)
	})
}

func (w *world) soak(random *rand.Rand, cloud soakCloud) {
	cloud.addForeign(w)
	w.check(w.Baseline(w.ctx))

	drawn := draw(random, cloud.faults)
	var rules []string
	mustFail, mayLeak := false, false
	for _, m := range drawn {
		var lasts time.Duration
		if m.passing && (m.rules == nil || random.IntN(3) > 0) {
			lasts, m.rules, m.leaks = time.Duration(1+random.IntN(4))*time.Second, nil, false
		}
		w.Logf("drew %s, lasting %s", m.fault, lasts)
		rules, mustFail, mayLeak = append(rules, m.rules...), mustFail || m.rules != nil && !m.survivable, mayLeak || m.leaks
		if w.Faults.Add(m.fault, lasts); m.prepare != nil {
			m.prepare(w)
		}
	}
	wait := "--validation-wait=5m"
	if mustFail {
		wait = ampleWait
	}
	// Signals go to the deployer itself, since the shim cannot pass SIGKILL on.
	job := w.start(append([]string{"kubetest2-kops"}, fastJob(slices.Concat(cloud.args, []string{wait, "--ssh-user=ubuntu", "--dump-timeout=8s", "--delete-timeout=45s"})...)[2:]...)...)
	for _, m := range drawn {
		if moment := time.Duration(200+random.IntN(25_000)) * time.Millisecond; m.trigger != nil {
			select {
			case <-time.After(moment):
				m.trigger(job.await(`Up: started|Error: `))
			case <-job.done:
			}
		}
	}

	// The exit code must match the outcome, and the reported cause must be one of the injected faults.
	switch code := job.wait(); {
	case code == 0 && mustFail, code != 0 && rules == nil:
		w.Errorf("exit %d", code)
	case code == 0:
		job.says(`6 Passed`)
	case code == 128+int(syscall.SIGKILL):
		// After SIGKILL the log just stops, so the diagnosis must come from the artifacts.
		if endsWithinVerb(job.output()) && !slices.Contains(rules, "disk") {
			w.expectTopFinding(w.artifactPath(""), rules)
		}
	default:
		w.expectTopFinding(w.write("log", "%s", job.output()), rules)
		if !slices.Contains(rules, "disk") {
			if own := w.metadata()["failure-rule"]; own != "" && !slices.Contains(rules, own) || own == "" && code < 128 {
				w.Errorf("the run's own finding is %q, want one of %q", own, rules)
			}
		}
	}
	// The cluster must be gone, at the latest after the next run, and every other resource must remain.
	if mayLeak && job.wait() != 0 {
		for _, m := range drawn {
			w.Faults.Clear(m.fault)
		}
		next := slices.Concat(cloud.args, []string{cloud.args[len(cloud.args)-1] + " --stop-here", "--up", "--down", "--artifacts=next"})
		w.start(unbooted(next...)...).fails().says(`unknown flag: --stop-here`)
	}
	w.expectClean()
}
