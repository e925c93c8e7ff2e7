package ready

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// fakeMachines has one group of two workers, of which only one has launched.
type fakeMachines struct {
	Machines
	err    error
	failed LaunchFailure
}

func (fakeMachines) GroupKind() string { return "pools" }

func (m fakeMachines) ListGroups(context.Context) ([]MachineGroup, error) {
	launchFailure := func(context.Context) LaunchFailure { return m.failed }
	return []MachineGroup{{Name: "nodes", Worker: true, Desired: 2, Instances: []string{"i-1"}, LaunchFailure: launchFailure}}, m.err
}

func TestInstancesGate(t *testing.T) {
	for want, c := range map[string]struct {
		machines        fakeMachines
		groups, unready int
		cause           failure.Cause
	}{
		"because 1 of 2 pools exist":           {groups: 2},
		"because group nodes has 1 of 2":       {},
		"<nil>":                                {unready: 1},
		"and cannot launch more: No capacity.": {machines: fakeMachines{failed: LaunchFailure{Message: "No capacity."}}},
		"not allowed to check":                 {machines: fakeMachines{err: ErrNotAllowed}},
		"can never launch one: No c5.large. Sorry.": {
			machines: fakeMachines{failed: LaunchFailure{Message: "No c5.large. Sorry.", Permanent: true}}, unready: 1,
			cause: failure.Cause{Rule: failure.LaunchImpossible, Subject: "nodes", Detail: "No c5.large"},
		},
	} {
		k := &checker{Cluster: Cluster{Machines: c.machines, Groups: make([]kops.Group, c.groups)}, unreadyBudget: unreadyBudget{limit: c.unready}}
		if err := instancesGate(k).check(t.Context()); !strings.HasSuffix(fmt.Sprint(err), want) || cmp.Or(failure.In(err)...) != c.cause {
			t.Errorf("got %v with %v, want %q", err, failure.In(err), want)
		}
	}
	if instancesGate(&checker{}).check != nil {
		t.Error("a cloud that cannot list its machines has the gate")
	}
}

func TestInstancesGateGivesUpOnAQuota(t *testing.T) {
	for unready, wantHopeless := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			machines := fakeMachines{failed: LaunchFailure{Message: "Over quota.", Quota: true}}
			check := instancesGate(&checker{Cluster: Cluster{Machines: machines}, unreadyBudget: unreadyBudget{limit: unready}}).check
			isHopeless := func() bool {
				waiting, ok := errors.AsType[*Waiting](check(t.Context()))
				return ok && waiting.Hopeless
			}
			if isHopeless() {
				t.Error("the gate gave up at once")
			}
			if time.Sleep(quotaWait); isHopeless() != wantHopeless {
				t.Errorf("with %d machines allowed to be missing, hopeless is not %v", unready, wantHopeless)
			}
		})
	}
}
