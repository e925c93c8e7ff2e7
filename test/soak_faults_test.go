package test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
)

// A soakFault is a fault that a seed may draw, and what may come of it.
type soakFault struct {
	fault fault.Name
	// rules are the diagnosis rules that may be reported as the cause. If there are none, the job must pass.
	// They include the symptom of a root cause, since a second fault may keep the dump from saving its log.
	rules []string
	// survivable is set if the job may pass despite the fault, and passing if the fault may be made temporary.
	survivable, passing bool
	// leaks is set if the fault keeps Down from finishing while it lasts.
	leaks bool
	// needs is what the job must be like for the fault to have an effect.
	needs jobTrait
	// rollArgs shorten the wait that the fault uses up.
	rollArgs string
	// prepare injects a fault that the sandbox does not provide, and signals are sent to the deployer.
	prepare func(*world)
	signals []os.Signal
}

type jobTrait int

const (
	// onAWS is also for the DNS faults: like the real jobs on GCE, the soak's has no records.
	onAWS jobTrait = iota + 1
	onAWSOrGCE
	withDownloads
	withUpgrade
	withPickedZones
)

func scratch(options string, path func(*world) string) func(*world) {
	return func(w *world) {
		w.check(os.MkdirAll(path(w), 0o755))
		w.check(isolate.Scratch(path(w), options))
		w.Cleanup(func() { _ = unix.Unmount(path(w), 0) })
	}
}

func cacheDir(w *world) string     { return w.home(".cache") }
func artifactsDir(w *world) string { return w.artifactPath("") }

var soakFaults = []soakFault{
	{fault: fault.MarkerFailsAfterLaunch, needs: withDownloads}, {fault: fault.MarkerMoves, needs: withDownloads},
	{fault: fault.ReleasesFlaky, needs: withDownloads}, {fault: fault.KubectlHTML, needs: withDownloads},
	{fault: fault.NameServersUnreachable, needs: onAWS}, {fault: fault.SSHDown},
	{fault: fault.Throttling, passing: true, needs: onAWS}, {fault: fault.PodRelapse, passing: true},
	{fault: fault.ZoneExhausted, needs: withPickedZones}, {fault: fault.RegionQuota, needs: withPickedZones},
	{fault: fault.ReleasesDown, rules: []string{"download"}, passing: true, needs: withDownloads},
	{fault: fault.CredentialsExpire, rules: []string{"credentials"}, leaks: true},
	{fault: fault.DeletionBlocked, rules: []string{"deletion-blocked"}, passing: true, leaks: true, needs: onAWSOrGCE},
	{fault: fault.KopsCrashesAtStart, rules: []string{"kops-crashed"}},
	{fault: fault.KopsCrashesInCreate, rules: []string{"kops-crashed"}},
	{fault: fault.KopsCrashesInDelete, rules: []string{"delete-failed"}},
	{fault: fault.BadImage, rules: []string{"launch-impossible"}, needs: onAWSOrGCE},
	{fault: fault.InstanceQuota, rules: []string{"quota"}, passing: true, needs: onAWSOrGCE},
	{fault: fault.DNSNeverWritten, rules: []string{"permission-denied", "dns-placeholder"}, passing: true, needs: onAWS},
	{fault: fault.DNSOnlyAAAA, rules: []string{"dns-placeholder"}, passing: true, needs: onAWS},
	{fault: fault.DNSNotServed, rules: []string{"dns-not-served", "dns-stale-resolver"}, passing: true, needs: onAWS},
	{fault: fault.DNSStaleResolver, rules: []string{"dns-stale-resolver"}, passing: true, needs: onAWS},
	{fault: fault.APIDown, rules: []string{"api-down", "dns-placeholder"}, passing: true},
	{fault: fault.WrongVersion, rules: []string{"wrong-version"}},
	{fault: fault.NodeNeverJoins, rules: []string{"node-not-joined"}, passing: true},
	{fault: fault.NodeNotReady, rules: []string{"node-condition"}, passing: true},
	{fault: fault.MachineReclaimed, rules: []string{"machine-reclaimed"}, survivable: true, needs: onAWSOrGCE},
	{fault: fault.KubeletNoCert, rules: []string{"kubelet-certificate"}, passing: true},
	{fault: fault.PodCrashLoop, rules: []string{"component-failed", "pod-crash-loop"}, passing: true},
	{fault: fault.PodImagePull, rules: []string{"image-pull", "pod-image-pull"}, passing: true},
	{fault: fault.WebhookNoEndpoints, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.WebhookUnreachable, rules: []string{"webhook-unreachable"}, passing: true},
	{fault: fault.APIServiceDown, rules: []string{"apiservice-down"}, passing: true},
	{fault: fault.NodeupMissing, rules: []string{"node-asset", "node-not-joined"}},
	{fault: fault.UnsupportedDistro, rules: []string{"unsupported-image", "node-not-joined"}},
	{fault: fault.BootstrapRefused, rules: []string{"bootstrap-refused", "node-not-joined"}, passing: true},
	{fault: fault.NodeBinaryMissing, rules: []string{"node-asset", "node-not-joined"}},
	{fault: fault.FeatureGateRemoved, rules: []string{"component-config", "node-not-joined"}},
	{fault: fault.ControlPlaneImageMissing, rules: []string{"image-pull", "api-down", "dns-placeholder"}, passing: true},
	{fault: fault.APIServerFlagRemoved, rules: []string{"component-config", "api-down", "dns-placeholder"}},
	{fault: fault.EtcdVolumeStuck, rules: []string{"etcd-volume", "api-down", "dns-placeholder"}, passing: true},
	{fault: fault.CNICrashes, rules: []string{"component-failed", "pod-crash-loop", "node-condition"}, passing: true},
	{fault: fault.WebhookDiesInUpgrade, rules: []string{"migration-webhook"}, needs: withUpgrade},
	{fault: fault.KubeletStaysOld, rules: []string{"left-behind"}, needs: withUpgrade},
	{fault: fault.DrainBlocked, rules: []string{"drain-blocked"}, needs: withUpgrade, rollArgs: " --drain-timeout=15s"},
	{fault: fault.NewControlPlaneDown, rules: []string{"new-control-plane-down"}, needs: withUpgrade, rollArgs: " --validation-timeout=20s"},
	{fault: "full cache", prepare: scratch("size=1m", cacheDir), needs: withDownloads},
	{fault: "read-only cache", prepare: scratch("ro", cacheDir), needs: withDownloads},
	{fault: "full artifacts", prepare: scratch("size=200k", artifactsDir), rules: []string{"disk", "tests-failed"}, survivable: true},
	{fault: "read-only artifacts", prepare: scratch("ro", artifactsDir), rules: []string{"disk"}},
}

var signalFaults = []soakFault{
	{fault: "SIGTERM", signals: []os.Signal{syscall.SIGTERM}, rules: []string{"aborted"}, survivable: true},
	{fault: "abort", signals: []os.Signal{syscall.SIGINT, syscall.SIGTERM}, rules: []string{"aborted"}, survivable: true},
	{fault: "SIGKILL", signals: []os.Signal{syscall.SIGKILL}, rules: []string{"killed"}, survivable: true, leaks: true},
}

// deniedPrefix starts the name of a fault that denies one call of the deployer or of kops.
const deniedPrefix = "deny:"

// deniedRules all say that the credentials may not make a call.
var deniedRules = []string{"permission-denied", "listing-denied", "deletion-refused", "state-store-unreadable", "region-unsearched"}

// soakFaultNamed returns a zero fault for an unknown name.
func soakFaultNamed(name fault.Name) soakFault {
	if name == deniedPrefix+"do:loadBalancers.get" { // kops logs that this call failed, and not the cloud's answer.
		return soakFault{fault: name, rules: append([]string{"task-failing"}, deniedRules...), survivable: true, leaks: true}
	}
	if strings.HasPrefix(string(name), deniedPrefix) {
		return soakFault{fault: name, rules: deniedRules, survivable: true, leaks: true}
	}
	for _, f := range slices.Concat(soakFaults, signalFaults) {
		if f.fault == name {
			return f
		}
	}
	return soakFault{}
}

func TestSoakDrawsEveryFault(t *testing.T) {
	var drawn []fault.Name
	for seed := range 1000 {
		for _, f := range drawCase(seed).faults {
			drawn = append(drawn, f.name)
		}
	}
	for _, entry := range fault.Catalogue {
		if !slices.Contains(drawn, entry.Name) {
			t.Errorf("%s is never drawn", entry.Name)
		}
	}
}
