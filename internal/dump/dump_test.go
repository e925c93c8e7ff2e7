package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestOlderKopsHasOneResultForMachinesAndObjects(t *testing.T) {
	dir := t.TempDir()
	version, err := kops.ParseVersion("1.33.0")
	if err != nil {
		t.Fatal(err)
	}
	source := Source{
		Kops:       kops.Client{Path: "false", Commands: kops.Commands{Cluster: "a.k8s.local", Version: version}},
		Kubeconfig: filepath.Join(dir, "none"), Scratch: t.TempDir(), Nodes: kops.DumpOptions{PrivateKey: "key", SSHUser: "me"},
	}
	if Collect(t.Context(), source, dir) == nil {
		t.Error("a dump that got nothing gave no error")
	}
	var index []Entry
	if err := safefile.ReadJSON(filepath.Join(dir, IndexFile), &index); err != nil {
		t.Fatal(err)
	}
	if got := index[1]; got.Collector != "cluster-info" || got.Result != "missed" || got.Reason != "it is a part of kops toolbox dump" {
		t.Errorf("got %+v", got)
	}
}

// fakeCloud has 21 instances, and fails part of the way through its DNS records.
type fakeCloud struct{ Cloud }

func (fakeCloud) ControlPlaneAddresses(context.Context) ([]string, error) { return nil, nil }
func (fakeCloud) ScalingActivities(context.Context) ([]string, error) {
	return []string{"launched\ntwice"}, nil
}
func (fakeCloud) RunningInstances(context.Context) (machines []login.Machine, err error) {
	for _, id := range "abcdefghijklmnopqrstu" {
		machines = append(machines, login.Machine{ID: string(id)})
	}
	return machines, nil
}
func (fakeCloud) BastionBalancer(context.Context) (string, error) { return "lb", nil }

func (fakeCloud) DNSRecords(context.Context) ([]string, error) {
	return []string{"api 60 A 192.0.2.1"}, errors.New("throttled")
}

func (fakeCloud) ConsoleOutput(_ context.Context, id string) (io.Reader, error) {
	return strings.NewReader(id + " booted with password=hunter2hunter2\n"), nil
}

func TestTheCloudsCollectors(t *testing.T) {
	dir := t.TempDir()
	source := Source{Kops: kops.Client{Path: "false", Commands: kops.Commands{Cluster: "a.example"}}, Kubeconfig: filepath.Join(dir, "none"), Scratch: t.TempDir(), Cloud: fakeCloud{}}
	if err := Collect(t.Context(), source, dir); !strings.Contains(fmt.Sprint(err), "DNS records, console output") {
		t.Errorf("got %v", err)
	}
	for name, want := range map[string]string{"dns-records.txt": "^api 60 A 192.0.2.1\n$", "scaling-activities.txt": "^launched twice\n$", "console/t.log": "^t booted with password=[^h]", "console/u.log": "^$"} {
		if got, _ := os.ReadFile(filepath.Join(dir, "diagnostics", name)); !regexp.MustCompile(want).Match(got) {
			t.Errorf("%s holds %q", name, got)
		}
	}
}
