package ready

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// changingMachines has one group of four workers.
type changingMachines struct {
	Machines
	launched int
	failed   LaunchFailure
}

func (m *changingMachines) ListGroups(context.Context) ([]MachineGroup, error) {
	launchFailure := func(context.Context) LaunchFailure { return m.failed }
	return []MachineGroup{{Name: "nodes", Worker: true, Desired: 4, Instances: make([]string, m.launched), LaunchFailure: launchFailure}}, nil
}

func TestShortagesThatTheGateReports(t *testing.T) {
	type state = changingMachines
	full, quota := LaunchFailure{Message: "Full.", Lacks: ZoneCapacity}, LaunchFailure{Message: "Quota.", Quota: true, Lacks: RegionQuota}
	for name, c := range map[string]struct {
		// states follow each other by a minute. want is the shortage in the last, without its text.
		states  []state
		unready int
		want    Shortage
	}{
		"nothing launches":          {states: []state{{failed: full}, {failed: full}, {failed: full}}, want: Shortage{Lacks: ZoneCapacity, Lasted: 2 * time.Minute}},
		"some launch":               {states: []state{{failed: full}, {launched: 1, failed: full}, {launched: 1, failed: full}}, want: Shortage{Lacks: ZoneCapacity, Lasted: time.Minute}},
		"one comes and goes":        {states: []state{{launched: 1, failed: full}, {failed: full}, {launched: 1, failed: full}}, want: Shortage{Lacks: ZoneCapacity, Lasted: 2 * time.Minute}},
		"the cloud is trying again": {states: []state{{failed: full}, {}, {failed: full}}, want: Shortage{Lacks: ZoneCapacity, Lasted: 2 * time.Minute}},
		"capacity comes back":       {states: []state{{failed: full}, {launched: 4}}},
		"and goes again":            {states: []state{{launched: 3, failed: full}, {launched: 4}, {launched: 3, failed: full}}, want: Shortage{Lacks: ZoneCapacity}},
		"another cause in between":  {states: []state{{failed: full}, {failed: LaunchFailure{Message: "No profile."}}, {failed: full}}, want: Shortage{Lacks: ZoneCapacity}},
		"the job allows for it":     {states: []state{{launched: 3, failed: full}, {launched: 3, failed: full}}, unready: 1},
		"a wrong image":             {states: []state{{failed: full}, {failed: LaunchFailure{Message: "No image.", Permanent: true}}}},
		"the zone lacks the type":   {states: []state{{failed: LaunchFailure{Message: "Not here.", Permanent: true, Lacks: ZoneCapacity}}}, want: Shortage{Lacks: ZoneCapacity, Final: true}},
		"the gate gives up":         {states: []state{{failed: quota}, {failed: quota}}, want: Shortage{Lacks: RegionQuota, Lasted: time.Minute, Final: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var machines changingMachines
			var got Shortage
			watch := func(_ context.Context, shortages []Shortage) { got = append(shortages, Shortage{})[0] }
			check := instancesGate(&checker{Cluster: Cluster{Machines: &machines}, unreadyBudget: unreadyBudget{limit: c.unready}, watchShortages: watch}).check
			for _, machines = range c.states {
				_ = check(t.Context())
				time.Sleep(time.Minute)
			}
			if got.Text = ""; got != c.want {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
		})
	}
}

func TestAMachineThatIsListedForAMomentEndsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, group, full := stalls{}, MachineGroup{Name: "control-plane"}, LaunchFailure{Message: "Full.", Lacks: ZoneCapacity}
		for range 10 {
			all.note(group, full)
			all.noteFull(group)
			time.Sleep(10 * time.Second)
		}
		if lasted := all.note(group, full); lasted != 100*time.Second {
			t.Errorf("the stall has lasted %s", lasted)
		}
	})
}
