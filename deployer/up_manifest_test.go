package deployer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLabel(t *testing.T) {
	const manifest = "\ufeff---\r\nkind: Cluster\r\nmetadata: {name: c}\r\nspec:\r\n  cloudLabels:\r\n    group: mine\r\n    kubetest2-kops-run: stale\r\n---\r\n---\r\nkind: InstanceGroup\r\n"
	got, err := labelManifest([]byte(manifest), "c", map[string]string{"group": "ours", "kubetest2-kops-run": "1", "kubetest2-kops-pull": "42"})
	want := "kind: Cluster\nmetadata: {name: c}\nspec:\n  cloudLabels:\n    group: mine\n    kubetest2-kops-run: \"1\"\n    kubetest2-kops-pull: \"42\"\n---\nkind: InstanceGroup\n"
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := labelManifest([]byte(manifest), "another", nil); err == nil {
		t.Error("a cluster of another name is accepted")
	}
}

func FuzzLabel(f *testing.F) {
	f.Add("kind: Cluster\nmetadata: &m {name: c}\nspec: {cloudLabels: *m}\n")
	f.Fuzz(func(t *testing.T, manifest string) {
		if got, err := labelManifest([]byte(manifest), "c", map[string]string{"kubetest2-kops-run": "the-run"}); err == nil && !strings.Contains(string(got), "the-run") {
			t.Errorf("no label in %q", got)
		}
	})
}
