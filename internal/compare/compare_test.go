package compare

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func expect[T any](t *testing.T, got []T, want ...T) {
	t.Helper()
	if diff := cmp.Diff(append([]T{}, want...), got); diff != "" {
		t.Error(diff)
	}
}

func TestRunsOfOneJobDifferOnlyInTheirZones(t *testing.T) {
	zones := []string{"eu-west-1a", "eu-west-1b", "us-east-2c"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		zone := zones[random.IntN(len(zones))]
		red := upstream(fmt.Sprint(random.Uint64()>>random.IntN(50)), zone)
		if random.IntN(2) == 0 {
			first, second, _ := strings.Cut(red["instancegroups.yaml"], "---")
			red["instancegroups.yaml"] = second + "---\n" + first
			red.edited("cluster.yaml", ", 10.0.0.0/8]", "]", "sshAccess: [", "sshAccess: [10.0.0.0/8, ",
				"  - {name: events, cpuRequest: 100m}\n", "", "etcdClusters:\n", "etcdClusters:\n  - {name: events, cpuRequest: 100m}\n")
		}
		got := diff(t, base(), red)
		got.Machines = slices.DeleteFunc(got.Machines, func(c Change) bool { return c == Change{"zones", zones[0], zone} })
		if got.Differences() > 0 || len(got.NotCompared) > 0 || slices.Contains(got.Unchanged, Zones) != (zone == zones[0]) {
			t.Fatalf("seed %d: got %+v", seed, got)
		}
	}
}

func TestEachPartOfUpstreamsArtifacts(t *testing.T) {
	got := diff(t, base(), upstream("1002", "eu-west-1a").
		edited("build-log.txt", "9-gaaaaaaaaaa", "12-gbbbbbbbbbb").
		edited("metadata.json", "v1.34.3", "v1.34.4").
		edited("cluster.yaml", "5+0123456789abcd", "9+fedcba98765432", "100m", "300m", "  cloudProvider", "  addon: {password: hunter2-hunter2}\n  cloudProvider").
		edited("instancegroups.yaml", "t3.medium, minSize: 1", "t3.large, minSize: 2").
		edited(daemonSets, "cilium:v1", "cilium:v2").
		edited("junit_runner.xml", `"300"/`, `"700"><failure/></testcase`, `"1000"`, `"1400"`, `"10"`, `"50"`).
		edited("junit_01.xml", `"a">`, `"a"><failure>broke</failure>`, "<skipped/>", "<failure>new</failure>"))
	const github = "https://github.com/kubernetes/"
	expect(t, got.Versions,
		VersionChange{kopsVersion, "1.37.0-alpha.2+v1.37.0-alpha.1-9-gaaaaaaaaaa", "1.37.0-alpha.2+v1.37.0-alpha.1-12-gbbbbbbbbbb", github + "kops/compare/aaaaaaaaaa...bbbbbbbbbb"},
		VersionChange{kubernetesVersion, "v1.35.0-alpha.1.5+0123456789abcd", "v1.35.0-alpha.1.9+fedcba98765432", github + "kubernetes/compare/0123456789abcd...fedcba98765432"},
		VersionChange{"test version", "v1.34.3", "v1.34.4", github + "kubernetes/compare/v1.34.3...v1.34.4"})
	expect(t, got.Machines, Change{"node machine type", "t3.medium", "t3.large"})
	expect(t, got.ClusterSpec, Change{"spec.addon", "", "{password: [redacted]}"}, Change{"spec.etcdClusters[events].cpuRequest", "100m", "300m"})
	expect(t, got.InstanceGroups, Change{"nodes-<zone1>.spec.minSize", "1", "2"})
	expect(t, got.AddonImages, Change{"kube-system/cilium/config", "cilium:v1", "cilium:v2"})
	expect(t, got.NewFailures, NewFailure{"a", Passed, "broke"}, NewFailure{"b", NotRun, "new"})
	expect(t, got.SlowerSteps, SlowerStep{"Up", 300, 700, true})
	expect(t, got.Unchanged, Image, Zones)
	expect(t, got.NotCompared)
}

func TestOurOwnArtifacts(t *testing.T) {
	ours := func(kops, end string) files {
		f := base()
		f["metadata.json"] = `{"kops-version": "` + kops + `", "kubernetes-version": "1.34.3", "test-package-version": "v1.34.3"}`
		f["steps.json"] = `{"format": 1, "spans": [{"path": ["Up", "dns"], "result": "passed", "start": "2026-01-01T00:00:00Z", "end": "2026-01-01T00:` + end + `Z"}]}`
		return f
	}
	got := diff(t, ours("1.36.2", "01:00"), ours("1.36.1", "02:00").edited("metadata.json", `"1.34.3"`, `"v1.34.3"`))
	expect(t, got.Versions, VersionChange{kopsVersion, "1.36.2", "1.36.1", "https://github.com/kubernetes/kops/compare/v1.36.1...v1.36.2"})
	if len(got.SlowerSteps) != 1 || got.SlowerSteps[0].RedSeconds != 120 || got.Differences() != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestUnknownIsNeverUnchanged(t *testing.T) {
	for _, c := range []struct {
		red    files
		part   Part
		reason string
	}{
		{base().without("cluster.yaml"), ClusterSpec, "in RED, there is no cluster.yaml"},
		{base().edited("cluster.yaml", "spec:", "spec: ["), ClusterSpec, "reading cluster.yaml: yaml"},
		{base().edited("instancegroups.yaml", "InstanceGroup", "Error"), MachineTypes, "holds no InstanceGroup"},
		{base().without("build-log.txt", daemonSets), kopsVersion, "no file names it"},
		{base().edited("metadata.json", "}", ""), "test version", "reading metadata.json"},
		{base().edited(daemonSets, "kind: DaemonSetList\n", ""), AddonImages, "not a whole list"},
		{base().without("junit_01.xml"), Tests, "no JUnit file"},
		{base().edited("junit_01.xml", "</testsuite>", ""), Tests, "reading junit_01.xml"},
		{base().without("junit_runner.xml"), StepTimes, "there is no steps.json or junit_runner.xml"},
	} {
		got := diff(t, base(), c.red)
		listed := slices.ContainsFunc(got.NotCompared, func(g Gap) bool { return g.Part == c.part && strings.Contains(g.Reason, c.reason) })
		if !listed || slices.Contains(got.Unchanged, c.part) || got.Differences() > 0 {
			t.Errorf("%s, %s: got %+v", c.part, c.reason, got)
		}
	}
	red := base().edited("junit_01.xml", "<skipped/>", "<failure>new</failure>")
	expect(t, diff(t, base().edited("junit_01.xml", "</testsuite>", ""), red).NewFailures, NewFailure{"b", Unknown, "new"})
}

func TestGroupsThatSwapMachineTypes(t *testing.T) {
	green := base().edited("instancegroups.yaml", "Master", "Node")
	red := base().edited("instancegroups.yaml", "Master", "Node", "c5.large", "t3.medium", "t3.medium", "c5.large")
	if got := diff(t, green, red); len(got.InstanceGroups) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestKopsVersionFromItsController(t *testing.T) {
	got := diff(t, base().without("build-log.txt"), base().without("build-log.txt").edited(daemonSets, "-v1.36.2-4-gcccccccccc", "@sha256:00"))
	expect(t, got.Versions, VersionChange{kopsVersion, "1.36.3+v1.36.2-4-gcccccccccc", "1.36.3", "https://github.com/kubernetes/kops/compare/cccccccccc...v1.36.3"})
}

func TestGitRef(t *testing.T) {
	for version, want := range map[string]string{
		"1.36.0-beta.1": "v1.36.0-beta.1", "v1.34.3-12+0123456789abcd": "0123456789abcd", "1.30.0-alpha.2+abcdef0123": "abcdef0123",
		"1.36.3+v1.36.2": "v1.36.2", "v1.35.0-alpha.1.5": "", "v1.34.3-eks-1": "", "devel": "", "1.2.3+x/../y": "",
	} {
		if got := gitRef(version); got != want {
			t.Errorf("%s: got %q", version, got)
		}
	}
}

// FuzzArtifacts replaces one file. A run then still never differs from itself.
func FuzzArtifacts(f *testing.F) {
	names := allKeys(base(), files{"steps.json": "", "finished.json": ""})
	for i, name := range names {
		f.Add(uint8(i), base()[name])
		f.Add(uint8(i), "{kind: InstanceGroup, spec: &a [*a, {name: x}, ~]}")
	}
	f.Fuzz(func(t *testing.T, index uint8, content string) {
		run := base()
		run[names[int(index)%len(names)]] = content
		if got := diff(t, run, run); got.Differences() > 0 {
			t.Errorf("got %+v", got)
		}
		diff(t, base(), run)
	})
}
