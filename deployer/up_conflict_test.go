package deployer

import (
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

func TestFindRival(t *testing.T) {
	isNew := func(r sweep.Resource) bool { return owner.Run(r.Tags) != "earlier" }
	for specs, want := range map[string]string{
		"bucket/r/m network/r/m instance/r": "",
		"bucket/r/m network/r/earlier":      "",
		"bucket/r/m identity//z/-9s":        "identity//z/-9s",
		"bucket/r/m bucket/r/z/1s":          "bucket/r/z/1s",
		"bucket/r/m/1s bucket/r/a":          "",
		"bucket/r/m bucket/r/a":             "bucket/r/a",
		"bucket/r/m bucket/r/z":             "",
		"bucket/r/m bucket/r/a/3h":          "",
	} {
		rival, found := findRival("m", isNew, sweeptest.Resources(specs))
		if rival.ID != want || found != (want != "") {
			t.Errorf("%s: got %q, %t", specs, rival.ID, found)
		}
	}
}
