package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func parsed(args ...string) (*options, error) {
	o, flags := newOptions()
	return o, o.parse(flags, args)
}

func TestKopsFlag(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a=b")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	o, err := parsed("--kops", "v1.35.0="+file, "--kops=1.37.0-alpha.1+abc="+file)
	if want := map[string]string{"1.35.0": file, "1.37.0-alpha.1+abc": file}; err != nil || !maps.Equal(o.config.Kops, want) {
		t.Errorf("got %v, %v; want %v", o.config.Kops, err, want)
	}
	for value, want := range map[string]string{
		"./kops":                "write VERSION=PATH",
		"1.35.0=":               "write VERSION=PATH",
		"=" + file:              "write VERSION=PATH",
		"1.35=" + file:          `"1.35" is not a version: write one such as`,
		"1.35.0=" + dir:         "is not a file: give the path",
		"1.35.0=" + file + "-x": "no such file or directory: give the path",
		"v1.36.0=" + file:       "an earlier --kops has the version 1.36.0",
	} {
		_, err := parsed("--kops=1.36.0="+file, "--kops="+value)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "--kops "+value+": ") || !strings.Contains(got, want) {
			t.Errorf("got %s, want the flag and %s", got, want)
		}
	}
}

func TestACommandImpliesTheOlderKubernetes(t *testing.T) {
	for arg, want := range map[string]bool{
		"--kubernetes-version=v1.33.4": true, "https://dl.k8s.io/release/stable-1.33.txt": true, "--upgrade-kops-version=1.36.2": true,
		"--kubernetes-version=1.34.3": false, "--admin-access=10.1.33.0/24": false,
	} {
		if o, err := parsed("--", "kubetest2", arg); err != nil || o.config.Tools.OlderKubernetes != want {
			t.Errorf("%s: got %t, %v; want %t", arg, o.config.Tools.OlderKubernetes, err, want)
		}
	}
}

func TestOnlyAShellWithNoScriptGetsSuggestions(t *testing.T) {
	for command, want := range map[string]bool{"bash": true, "/bin/zsh -l": true, "sh -c true": false, "bash job.sh": false, "kubetest2": false} {
		if isShell(strings.Fields(command)) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
}

func TestRealNodesRefuseAFaultThatTheyCannotPlay(t *testing.T) {
	for name, isRefused := range map[string]bool{"pod-crash-loop": true, "node-never-joins": true, "throttling": false} {
		_, err := parsed("--real-nodes", "--fault="+name, "--", "true")
		if strings.Contains(fmt.Sprint(err), "--fault "+name+": leave out") != isRefused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
