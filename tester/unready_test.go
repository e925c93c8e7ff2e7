package tester

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

func TestOnlyTheAllowedUnreadyWorkersAreLeftOut(t *testing.T) {
	for _, c := range []struct {
		workers int
		allowed allowance
		want    string
	}{
		{4, allowance{}, "--num-nodes=4 --non-blocking"},
		{4, allowance{maxUnready: 2, ready: 4}, "--num-nodes=4 --allowed-not-ready-nodes=2"},
		{4, allowance{maxUnready: 2, ready: 3}, "--num-nodes=3 --allowed-not-ready-nodes=2"},
		{4, allowance{maxUnready: 2, ready: 1}, "--num-nodes=2 --allowed-not-ready-nodes=2"},
		{500, allowance{maxUnready: 1, ready: 500}, "--num-nodes=500 --allowed-not-ready-nodes=5"},
	} {
		s := suite{options: &testflags.Options{}, cluster: facts{workers: c.workers}, allowed: c.allowed}
		got := strings.Join(s.e2eArgs(""), " ")
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
