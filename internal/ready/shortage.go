package ready

import (
	"context"
	"time"
)

// A Lack is what keeps a cloud from launching a machine whose settings are right.
type Lack int

// The lacks, from the narrowest place to the widest.
const (
	// NoLack is for any other failure.
	NoLack Lack = iota
	// ZoneCapacity means that a zone is out of the machine type, or does not offer it.
	ZoneCapacity
	// RegionQuota means that the account has used up a quota of the region.
	RegionQuota
	// GlobalQuota means that it has used up a quota that is not known to be one region's.
	GlobalQuota
)

// A Shortage is a group that keeps the cluster from being ready, for lack of capacity or quota.
type Shortage struct {
	Lacks Lack
	// Text names the group, and quotes the cloud.
	Text string
	// Lasted is how long the group has launched nothing.
	Lasted time.Duration
	// Final is set if the gate waits no longer.
	Final bool
}

// A ShortageWatcher gets the present shortages, usually none, after each check of the instances gate.
type ShortageWatcher func(context.Context, []Shortage)

// A stall began when a group that lacks capacity or quota last gained a machine.
type stall struct {
	since time.Time
	// most is the most machines that the group has had, since one that fails to start may be listed for a moment.
	most int
	// fullSince is zero unless the group had all its machines at the last check.
	fullSince time.Time
}

// recovery is how long a group must keep all its machines to end its stall.
const recovery = time.Minute

func (s stall) hasEnded() bool { return !s.fullSince.IsZero() && time.Since(s.fullSince) >= recovery }

// stalls are keyed by the name of the group.
type stalls map[string]stall

// noteFull takes a group that has all its machines. They may yet fail to start.
func (s stalls) noteFull(group MachineGroup) {
	if current, stalled := s[group.Name]; stalled && current.fullSince.IsZero() {
		current.fullSince = time.Now()
		s[group.Name] = current
	}
}

// note takes the latest failure of a group that is short of machines, and returns how long its stall has lasted.
// An unknown failure does not end a stall, because a cloud shows none while it tries again.
func (s stalls) note(group MachineGroup, failed LaunchFailure) time.Duration {
	current, stalled := s[group.Name]
	if current.hasEnded() {
		delete(s, group.Name)
		stalled = false
	} else if stalled {
		current.fullSince = time.Time{}
		s[group.Name] = current
	}
	switch {
	case failed.Lacks == NoLack:
		if failed.Message != "" {
			delete(s, group.Name)
		}
		return 0
	case !stalled || len(group.Instances) > current.most:
		s[group.Name] = stall{since: time.Now(), most: len(group.Instances)}
		return 0
	}
	return time.Since(current.since)
}
