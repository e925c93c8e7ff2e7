package driver

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

func TestOnlyTheSpecsVersionIsTestedAndPublished(t *testing.T) {
	const passed, wrong = "test publish", "reports v1.34.3, and should run v1.35.0"
	for _, c := range []struct{ name, spec, args, calls, says string }{
		{"the same", `"kubernetesVersion": "v1.34.3"`, "", passed, ""},
		{"another", `"kubernetesVersion": "1.35.0"`, "", "", wrong},
		{"another at Up", `"kubernetesVersion": "1.35.0"`, "--up", "up", wrong},
		{"another build", `"kubernetesVersion": "https://dl.k8s.io/ci/v1.34.3-1%2Babc/"`, "", "", "should run v1.34.3-1+abc"},
		{"a folder of the same minor", `"kubernetesVersion": "https://mine.example/v1.34.x/build"`, "", passed, ""},
		{"a folder of another minor", `"kubernetesVersion": "https://mine.example/v1.35.x/build"`, "", "", "should run v1.35"},
		{"its own image", `"kubernetesVersion": "1.35.0", "kubeAPIServer": {"image": "mine"}`, "", passed, "its own image"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "")
			w.write("spec", c.spec)
			exit, calls, out := w.run(strings.Fields("--test=sh --skip-dump " + c.args)...)
			if (exit == 0) != (c.calls == passed) || calls != c.calls || !strings.Contains(out, c.says) {
				t.Errorf("exit %d after %q, want %q and %q in:\n%s", exit, calls, c.calls, c.says, out)
			}
		})
	}
}

func TestAnUnfinishedUpgradeIsNotTested(t *testing.T) {
	w := newWorld(t, "")
	w.upgrade = record.Upgrade{FromKops: "1.36.2", FromKubernetes: "v1.33.4"}
	exit, calls, out := w.run("--test=sh", "--skip-dump", "--publish-version-marker=")
	if exit != exitFailed || calls != "" || !strings.Contains(out, "Run the same upgrade again") {
		t.Errorf("exit %d after %q:\n%s", exit, calls, out)
	}
}

func TestAnAliasIsAPlaceholderInThePlan(t *testing.T) {
	w := newWorld(t, "")
	for _, alias := range []string{"1.34", "stable", "latest"} {
		exit, _, out := w.run("--up", "--dry-run", "--kops-version="+alias, "--kubernetes-version="+alias, "--upgrade-kubernetes-version="+alias)
		if exit != 0 || !strings.Contains(out, "<Kubernetes build>") || !strings.Contains(out, "<new Kubernetes build>") {
			t.Errorf("%s: exit %d:\n%s", alias, exit, out)
		}
	}
}
