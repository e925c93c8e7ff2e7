package tester

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestHelpHasNoSideEffects(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	for args, want := range map[string]int{
		"--help --ginkgo-args --debug --test-package-bucket=b --flake-attempts=2 --parallel 15 --parallel=": 0,
		"--help --parallet=2": 2, "--help --skip-regex=(": 2,
	} {
		var out strings.Builder
		if got := Main(strings.Fields(args), &out, &out); got != want {
			t.Errorf("%s: exit %d\n%s", args, got, &out)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("it wrote %v", files)
	}
}

func argsOf(t *testing.T, f facts, ginkgo1 bool, flags ...string) []string {
	options, err := testflags.Parse(flags)
	if err != nil {
		t.Fatal(err)
	}
	return (&suite{options: options, cluster: f, ginkgo1: ginkgo1}).ginkgoArgs("")
}

func TestArgs(t *testing.T) {
	f := facts{name: "c.k8s.local", isCurrent: true}
	var spec kops.Cluster
	spec.Spec.CloudProvider, spec.Spec.Project, spec.Spec.Subnets = "gce", "p", []kops.Subnet{{Region: "us-east1"}}
	group := func(role, zone string, size int) (g kops.Group) {
		g.Metadata.Name, g.Spec = "nodes", kops.GroupSpec{Role: role, MinSize: &size, Zones: []string{zone}, MachineType: "t2a-standard-2"}
		return g
	}
	f.addSpecs(spec, []kops.Group{group("Master", "us-east1-b", 1), group("Node", "us-east1-b", 2), group("Node", "us-east1-c", 1)})
	for _, c := range []struct {
		ginkgo1    bool
		flags      []string
		has, lacks string
	}{
		{false, nil, "--provider=gce --num-nodes=3 --gce-zone=us-east1-b --gce-region=us-east1 --gce-multizone=true --gce-project=p --node-os-arch=arm64 " +
			"--node-tag=c-k8s-local-k8s-io-role-node --node-instance-group=b-nodes-c-k8s-local,c-nodes-c-k8s-local", "--context=c.k8s.local"},
		{false, []string{"--test-args=-num-nodes=0 --num-nodes 0"}, "--num-nodes=3", "-num-nodes=0 0"},
		{false, []string{"--test-args=-num-nodes 7 --gce-zone=z", "--provider=local"}, "7 --gce-zone=z --provider=local", "--num-nodes=3 --gce-zone=us-east1-b"},
		{false, []string{"--label-filter=a", "--flake-attempts=2", "--skip-regex=x"}, "--label-filter=a --flake-attempts=2 --no-color --skip=x", "--noColor"},
		{true, []string{"--label-filter=a", "--flake-attempts=2"}, "--flakeAttempts=2 --noColor", "--label-filter=a --flake-attempts=2"},
	} {
		args := argsOf(t, f, c.ginkgo1, c.flags...)
		for words, want := range map[string]bool{c.has: true, c.lacks: false} {
			for word := range strings.FieldsSeq(words) {
				if slices.Contains(args, word) != want {
					t.Errorf("%q: has %s: %t\n%q", c.flags, word, !want, args)
				}
			}
		}
	}
}

func TestAClusterWithNothingInIt(t *testing.T) {
	var f facts
	f.addSpecs(kops.Cluster{}, []kops.Group{{Spec: kops.GroupSpec{Role: "Node", Manager: "Karpenter"}}})
	if args := argsOf(t, f, false); !slices.Contains(args, "--provider=skeleton") || strings.Contains(strings.Join(args, " "), "num-nodes") {
		t.Errorf("got %q", args)
	}
}

func TestSkips(t *testing.T) {
	const protocols, source = "serve endpoints on same port and different protocols", "Services should implement NodePort and HealthCheckNodePort correctly when ExternalTrafficPolicy changes"
	for _, c := range []struct {
		facts   facts
		test    string
		skipped bool
	}{
		{facts{}, "a [Feature:X] b", true},
		{facts{kubernetes: "v1.34.1"}, "Guaranteed QoS pod", true},
		{facts{kubernetes: "v1.34.1"}, "BestEffort QoS pod", false},
		{facts{kubernetes: "v1.35.0-alpha.0.28+abc"}, "Guaranteed QoS pod", false},
		{facts{networking: "cilium", networkingVersion: "v1.9.0"}, protocols, true},
		{facts{networking: "cilium", networkingVersion: "v1.18.2"}, protocols, false},
		{facts{networking: "calico", cloud: "gce", kubernetes: "1.36.0"}, source, true},
		{facts{networking: "calico", cloud: "aws", kubernetes: "1.36.0"}, source, false},
		{facts{cloud: "azure"}, "[Driver: disk.csi.azure.com] x subPath", true},
		{facts{cloud: "azure"}, "[Driver: local] x subPath", false},
		{facts{workerImages: []string{"a", "309956199498/RHEL-9.8"}}, "KubeProxy should update metric for tracking accepted packets destined for localhost nodeports", true},
	} {
		if regexp.MustCompile(skipRegex(c.facts)).MatchString(c.test) != c.skipped {
			t.Errorf("%+v: %q is skipped: %t", c.facts, c.test, !c.skipped)
		}
	}
}

func TestStorageDriver(t *testing.T) {
	if path, err := writeStorageDriver(facts{cloud: "aws", noCSIDriver: true}, t.TempDir()); path != "" || err != nil {
		t.Errorf("a driver that is off gives %q, %v", path, err)
	}
	for cloud, want := range map[string]string{"aws": `"dirsync": {}`, "digitalocean": `"FromExistingClassName": "do-block-storage"`} {
		path, err := writeStorageDriver(facts{cloud: cloud}, t.TempDir())
		if data, _ := os.ReadFile(path); err != nil || !strings.Contains(string(data), want) {
			t.Errorf("%s: got %s, %v", cloud, data, err)
		}
	}
}

func TestReleaseBranchesSkipMore(t *testing.T) {
	for version, want := range map[string]bool{"": false, "1.32.1": false, "1.33.0": true, "1.34.2": true, "1.35.0-alpha.1": false} {
		skips := regexp.MustCompile(skipRegex(facts{kops: version, cloud: "gce", networking: "cilium", kubernetes: "1.34.3"}))
		for _, name := range []string{"NodeProblemDetector should run", "Firewall rule", "KubeProxy should update metric for tracking accepted packets destined for localhost nodeports"} {
			if skips.MatchString(name) != want {
				t.Errorf("kops %q skips %q: %t", version, name, !want)
			}
		}
	}
}

func TestStorageTestsOffAWS(t *testing.T) {
	for cloud, c := range map[string]struct{ has, lacks string }{
		"gce":          {"xfs dirsync topology.gke.io/zone", "volumeLimits"},
		"azure":        {"ext3 xfs volumeLimits singleNodeVolume readWriteOncePod cachingMode PodStart", "TopologyKeys Max"},
		"digitalocean": {"ext3 xfs snapshotDataSource volumeLimits singleNodeVolume", "topology"},
	} {
		dir := t.TempDir()
		path, err := writeStorageDriver(facts{cloud: cloud}, dir)
		definition, _ := os.ReadFile(path)
		class, _ := os.ReadFile(dir + "/storage-class.json")
		for words, want := range map[string]bool{c.has: true, c.lacks: false} {
			for word := range strings.FieldsSeq(words) {
				if strings.Contains(string(definition)+string(class), `"`+word+`"`) != want {
					t.Errorf("%s has %s: %t; %v", cloud, word, !want, err)
				}
			}
		}
	}
}
