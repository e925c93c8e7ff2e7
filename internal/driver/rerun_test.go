package driver

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

func TestARerunUpgradesOnlyANewCluster(t *testing.T) {
	const flags = "--upgrade-kops-version 1.37.0 --upgrade-kubernetes-version=1.35.0 --test=kops"
	for down, want := range map[bool]string{false: "kubetest2 kops --test=kops --", true: "kubetest2 kops --up " + flags} {
		j := &job{options: &options{Up: true, Down: down, Test: ownTester}, args: strings.Fields("--up " + flags)}
		if got := j.rerunHint(testresults.Summary{Failures: []testresults.Test{{Name: "a"}}}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
