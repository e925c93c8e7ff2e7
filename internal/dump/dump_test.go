package dump

import (
	"path/filepath"
	"testing"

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
	if got := index[clusterInfoAt]; got.Collector != "cluster-info" || got.Result != "missed" || got.Reason != "it is a part of kops toolbox dump" {
		t.Errorf("got %+v", got)
	}
}
