package kops

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

func TestParseFlags(t *testing.T) {
	flags, err := ParseFlags(`--image='a b' --bastion --master-size t3.large --zones a,b --zones=c --override cluster.spec.externalDns.provider=external-dns`)
	if err != nil || flags.Value("image") != "a b" || !flags.Has("bastion") || flags.Value("control-plane-size") != "t3.large" ||
		!slices.Equal(flags.List("zones"), []string{"a", "b", "c"}) || flags.Field("externalDNS.provider") != "external-dns" {
		t.Errorf("got %q, %v", flags, err)
	}
	for _, bad := range []string{`--image='a`, `stray`, `--a=b stray`, `--`} {
		if _, err := ParseFlags(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func bothFormsAgree(t *rapid.T) {
	var joined, apart []string
	for range rapid.IntRange(0, 5).Draw(t, "flags") {
		name, value := "--"+rapid.StringMatching(`[a-z][a-z-]{0,9}`).Draw(t, "name"), rapid.StringMatching(`([^-\r\x{feff}][^\r\x{feff}]*)?`).Draw(t, "value")
		joined, apart = append(joined, name+"="+value), append(apart, name, value)
	}
	if got, err := ParseFlags(shell.Join(apart)); err != nil || !slices.Equal(got, Flags(joined)) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestBothFormsOfAFlagAgree(t *testing.T) { rapid.Check(t, bothFormsAgree) }

func FuzzParseFlags(f *testing.F) { f.Fuzz(rapid.MakeFuzz(bothFormsAgree)) }

func TestEachVersionGetsWhatItUnderstands(t *testing.T) {
	flags := Flags{"--control-plane-count=3", "--network-id=v", "--kubernetes-feature-gates=A", `--set=spec.containerd.configAdditions="x"`, "--api-loadbalancer-class=network"}
	for text, want := range map[string]string{
		"Client version: 1.25.0 (git-v1.25.0)": `--master-count=3 --vpc=v --api-loadbalancer-class=network --yes +SpecOverrideFlag`,
		"1.28.5":                               `--control-plane-count=3 --network-id=v --kubernetes-feature-gates=A --api-loadbalancer-class=network --yes`,
		"1.29.0-beta.1+v1.29.0-alpha.3-9-gabc": `--control-plane-count=3 --network-id=v --kubernetes-feature-gates=A --set=spec.containerd.configAdditions="x" --api-loadbalancer-class=network ` +
			`--max-nodes=5 --yes --interval=1s --wait=1h0m0s`,
		"1.37.0-alpha.2": `--control-plane-count=3 --network-id=v --kubernetes-feature-gates=A --set=spec.containerd.configAdditions="x" ` +
			`--max-nodes=5 --node-dump-timeout=1m0s --yes --interval=1s --wait=1h0m0s`,
	} {
		version, err := ParseVersion(text)
		c := Commands{Version: version}
		got := slices.Concat(c.Create(flags)[3:], c.Dump(DumpOptions{MaxNodes: "5", NodeTimeout: time.Minute})[3:], c.Delete(time.Second, time.Hour)[3:], version.FeatureFlags())
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestOldVersionsDumpObjectsWithTheMachines(t *testing.T) {
	for text, alone := range map[string]bool{"1.35.0": false, "1.36.2": true, "1.37.0-alpha.1": true} {
		version, err := ParseVersion(text)
		if args := (Commands{Version: version}).DumpObjects(DumpOptions{Dir: "d", PrivateKey: "k"}); err != nil || alone != (args != nil) {
			t.Errorf("%s: got %q, %v", text, args, err)
		}
	}
}

func TestOnlyADefiniteAnswerMeansAbsent(t *testing.T) {
	for stderr, absent := range map[string]bool{
		`Error: cluster not found "c"`: true, `Error: error reading config: ExpiredToken`: false, `Error: bucket "b" not found`: false,
	} {
		path := filepath.Join(t.TempDir(), "kops")
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho \"$SAY\" >&2; exit 1"), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := (Client{Path: path, Env: []string{"SAY=" + stderr}}).ReadCluster(t.Context()); err == nil || errors.Is(err, ErrNoCluster) != absent {
			t.Errorf("%s: got %v", stderr, err)
		}
	}
}

func TestDecodeObjects(t *testing.T) {
	for _, out := range []string{`{"metadata": {"name": "a"}}`, "//\n// A banner\n\n" + `[{"metadata": {"name": "a"}}]`} {
		if got, err := decodeObjects[Group]([]byte(out)); err != nil || len(got) != 1 || got[0].Metadata.Name != "a" {
			t.Errorf("%s: got %v, %v", out, got, err)
		}
	}
}

func FuzzKopsOutput(f *testing.F) {
	f.Add([]byte("Client version: 1.36.0-beta.1 (git-v1.36.0)"))
	f.Add([]byte("// A banner\n" + `[{"spec": {"cloudProvider": "gce", "subnets": [{"zone": "a-b"}]}}]`))
	f.Fuzz(func(t *testing.T, out []byte) {
		if version, err := ParseVersion(string(out)); err == nil && !strings.Contains(string(out), version.String()) {
			t.Errorf("found the version %s", version)
		}
		clusters, _ := decodeObjects[Cluster](out)
		for _, c := range clusters {
			if region := c.Region(); region != "" && !slices.ContainsFunc(c.Spec.Subnets, func(s Subnet) bool { return s.Region == region || strings.HasPrefix(s.Zone, region) }) {
				t.Errorf("found the region %q in %+v", region, c.Spec.Subnets)
			}
		}
	})
}

func TestArchAndRegion(t *testing.T) {
	for name, want := range map[string]string{
		"Rocky-10.aarch64": "arm64", "m7gd.large": "arm64", "t2a-standard-2": "arm64", "g4dn.xlarge": "amd64", "m6a.large": "amd64", "g5g.xlarge": "arm64",
	} {
		if got := ArchOf(name); got != want {
			t.Errorf("%s is %s", name, got)
		}
	}
	for zone, want := range map[string]string{"us-west-2-lax-1a": "us-west-2", "us-gov-east-1b": "us-gov-east-1", "nowhere": ""} {
		if got := RegionOf("aws", zone); got != want {
			t.Errorf("%s is in %q", zone, got)
		}
	}
}
