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
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

var seeds = flag.Int("seeds", 0, "how many seeds of random faults to run, besides those that once found a fault")

// keptSeeds have each found a fault.
var keptSeeds = []int{23}

// A mishap is one thing that a seed may draw.
type mishap struct {
	fault fault.Name
	// rules are the findings that it may give as the cause. Without any, the job must pass.
	rules []string
	// survivable is set if the job may pass all the same, and passing if the fault may be drawn to clear by itself.
	survivable, passing bool
	// leaks is set if the fault keeps Down from finishing while it lasts.
	leaks bool
	// prepare and strike stand in for a fault of the sandbox, before and after the job starts.
	prepare func(*world)
	strike  func(*process)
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

var mishaps = []mishap{
	{fault: fault.MarkerFailsAfterLaunch}, {fault: fault.MarkerMoves}, {fault: fault.ReleasesFlaky}, {fault: fault.KubectlHTML},
	{fault: fault.NameServersUnreachable}, {fault: fault.SSHDown}, {fault: fault.KopsCrashesInDelete},
	{fault: fault.Throttling, passing: true}, {fault: fault.PodRelapse, passing: true},
	{fault: fault.ReleasesDown, rules: []string{"download"}, passing: true},
	{fault: fault.CredentialsExpire, rules: []string{"credentials"}, leaks: true},
	{fault: fault.DeletionBlocked, rules: []string{"deletion-blocked"}, passing: true, leaks: true},
	{fault: fault.KopsCrashesInCreate, rules: []string{"kops-crashed"}},
	{fault: fault.BadImage, rules: []string{"launch-impossible"}},
	{fault: fault.InstanceQuota, rules: []string{"quota"}, passing: true},
	{fault: fault.DNSNeverWritten, rules: []string{"dns-placeholder"}, passing: true},
	{fault: fault.DNSOnlyAAAA, rules: []string{"dns-placeholder"}, passing: true},
	{fault: fault.DNSNotServed, rules: []string{"dns-not-served", "dns-stale-resolver"}, passing: true},
	{fault: fault.DNSStaleResolver, rules: []string{"dns-stale-resolver"}, passing: true},
	{fault: fault.APIDown, rules: []string{"api-down", "dns-placeholder"}, passing: true},
	{fault: fault.NodeNeverJoins, rules: []string{"node-not-joined"}, passing: true},
	{fault: fault.KubeletNoCert, rules: []string{"kubelet-certificate"}, passing: true},
	{fault: fault.PodCrashLoop, rules: []string{"pod-crash-loop"}, passing: true},
	{fault: fault.PodImagePull, rules: []string{"pod-image-pull"}, passing: true},
	{fault: fault.WebhookNoEndpoints, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.WebhookUnreachable, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.APIServiceDown, rules: []string{"apiservice-down"}, passing: true},
	{fault: "full cache", prepare: scratch("size=1m", cacheDir)},
	{fault: "read-only cache", prepare: scratch("ro", cacheDir)},
	{fault: "full artifacts", prepare: scratch("size=200k", artifactsDir), rules: []string{"disk", "tests-failed"}, survivable: true},
	{fault: "read-only artifacts", prepare: scratch("ro", artifactsDir), rules: []string{"disk"}},
	{fault: "SIGTERM", strike: signalling(syscall.SIGTERM), rules: []string{"aborted"}, survivable: true},
	{fault: "abort", strike: signalling(syscall.SIGINT, syscall.SIGTERM), rules: []string{"aborted"}, survivable: true},
	{fault: "SIGKILL", strike: signalling(syscall.SIGKILL), rules: []string{"killed"}, survivable: true, leaks: true},
}

// draw picks one or two mishaps. Signals are drawn more often than the rest, since each has many moments.
func draw(random *rand.Rand) []mishap {
	drawn := []mishap{mishaps[random.IntN(len(mishaps))]}
	second := mishaps[random.IntN(len(mishaps))]
	if random.IntN(2) == 0 {
		second = mishaps[len(mishaps)-1-random.IntN(3)]
	}
	if second.fault != drawn[0].fault && (second.strike == nil || drawn[0].strike == nil) {
		drawn = append(drawn, second)
	}
	return drawn
}

func TestSoakDrawsFromEveryFault(t *testing.T) {
	for _, entry := range fault.Catalogue {
		if !slices.ContainsFunc(mishaps, func(m mishap) bool { return m.fault == entry.Name }) {
			t.Errorf("%s is never drawn", entry.Name)
		}
	}
}

func TestSoak(t *testing.T) {
	t.Parallel()
	all := slices.Clone(keptSeeds)
	for seed := range *seeds {
		all = append(all, seed)
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(all))) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			scenario(t, sandbox.Config{Terminate: time.Second}, func(w *world) { w.soak(rand.New(rand.NewPCG(uint64(seed), 0))) })
		})
	}
}

var causeInJSON = regexp.MustCompile(`"rule": "([\w-]+)"`)

// expectTopFinding checks what explain makes of a log or an artifacts directory.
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

func (w *world) soak(random *rand.Rand) {
	for _, neighbour := range []string{"a" + clusterName, clusterName + "2"} {
		in := w.maker(neighbour, sweep.OwnedTags(neighbour))
		*in.serial = len(neighbour) + int(neighbour[0])
		recipes["iam-role"](in.network())
	}
	w.records("sub." + clusterName)
	w.check(w.Baseline(w.ctx))

	drawn := draw(random)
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
		wait = patience
	}
	// Signals go to the deployer itself, since the shim cannot pass SIGKILL on.
	job := w.start(append([]string{"kubetest2-kops"}, briskJob(smallArgs, wait, "--ssh-user=ubuntu", "--dump-timeout=8s", "--delete-timeout=45s")[2:]...)...)
	for _, m := range drawn {
		if moment := time.Duration(200+random.IntN(25_000)) * time.Millisecond; m.strike != nil {
			select {
			case <-time.After(moment):
				m.strike(job.await(`Up: started|Error: `))
			case <-job.done:
			}
		}
	}

	// 1. The exit code tells the truth, and 3. the cause is something that was injected.
	switch code := job.wait(); {
	case code == 0 && mustFail, code != 0 && rules == nil:
		w.Errorf("exit %d", code)
	case code == 0:
		job.says(`6 Passed`)
	case code == 128+int(syscall.SIGKILL):
		// The log just stops, so the artifacts must tell.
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
	// 2. Nothing is left, at the latest after the next run, and nothing foreign is gone.
	if mayLeak && job.wait() != 0 {
		for _, m := range drawn {
			w.Faults.Clear(m.fault)
		}
		w.start(unbooted("--up", "--down", "--artifacts=next", smallArgs+" --stop-here")...).fails().says(`unknown flag: --stop-here`)
	}
	w.expectClean()
}
