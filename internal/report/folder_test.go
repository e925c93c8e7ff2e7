package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// folderCall takes a folder, and adds the cluster's name to a log and a machine's log in it.
func folderCall(t *testing.T, r FolderRequest, live ...string) Folder {
	t.Helper()
	r.IsLive = func(cluster string) bool { return slices.Contains(live, cluster) }
	claim, err := TakeFolder(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(claim.Release)
	for _, name := range []string{"kops.log", "i-1/journal.log", failedTests} {
		path := filepath.Join(claim.Path, name)
		before, _ := os.ReadFile(path)
		if err := safefile.Write(path, append(before, r.Cluster...), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return claim
}

func expect(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestALiveClusterKeepsItsFolder(t *testing.T) {
	dir := t.TempDir()
	folderCall(t, FolderRequest{Dir: dir, Cluster: "a"}).Release()
	folderCall(t, FolderRequest{Dir: dir, Cluster: "b"}, "a").Release()
	folderCall(t, FolderRequest{Dir: dir, Cluster: "guess", Guessed: true}, "a", "b").Release()
	folderCall(t, FolderRequest{Dir: dir, Cluster: "b"}, "b").Release()
	expect(t, dir, map[string]string{"kops.log": "a", "other-clusters/b/kops.log": "bb"})

	folderCall(t, FolderRequest{Dir: dir, Cluster: "c"}, "b").Release()
	expect(t, dir, map[string]string{"i-1/journal.log": "c", failedTests: "ac", "other-clusters/a/i-1/journal.log": "a"})
}

func TestAGivenDirectoryHoldsTheCallsFiles(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"notes": "mine", "metadata.json": `{"wrapper": "x", "seconds-up": "1"}`} {
		if err := safefile.Write(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, cluster := range []string{"long", "b", "long", "b"} {
		folderCall(t, FolderRequest{Dir: dir, Fixed: true, Cluster: cluster}, "long", "b").Release()
	}
	expect(t, dir, map[string]string{"notes": "mine", ownerFile: "b\n", "kops.log": "bb", failedTests: "bb", "other-clusters/long/i-1/journal.log": "longlong"})
	if got, _ := os.ReadFile(filepath.Join(dir, "metadata.json")); !strings.Contains(string(got), "wrapper") || strings.Contains(string(got), "seconds-up") {
		t.Errorf("metadata.json holds %s", got)
	}
}

func TestTheFilesOfARunningCallStay(t *testing.T) {
	dir := t.TempDir()
	folderCall(t, FolderRequest{Dir: dir, Cluster: "a"})
	folderCall(t, FolderRequest{Dir: dir, Fixed: true, Cluster: "../b"})
	folderCall(t, FolderRequest{Dir: dir, Cluster: "a"})
	expect(t, dir, map[string]string{"kops.log": "aa", "other-clusters/_..%2Fb/kops.log": "../b"})
}
