package run

import (
	"errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
)

// OwnRun is the ID of the run that this invocation belongs to, or "" if that is unknown. If it is known, Down
// deletes only that run's cluster.
func (s *State) OwnRun() string {
	if s.Plan.Up {
		return s.Resolved.RunInfo.Run
	}
	return s.RunRecord.RunInfo.Run
}

// CreatedNothing reports whether the run's Up ended before it claimed the name: in this invocation, or in an
// earlier one that found the name taken.
func (s *State) CreatedNothing() bool {
	if s.Plan.Up {
		return !s.Claimed
	}
	return s.RunRecord.NameTaken && s.OwnRun() == ""
}

// Requester describes this run to the ownership rules. It trusts this machine's record only if that is of the same job and pull request.
func (s *State) Requester() owner.Requester {
	r := owner.Requester{RunInfo: s.Resolved.RunInfo}
	if s.ClusterRecord.Key.Job == s.Plan.Key.Job && s.ClusterRecord.Key.Pull == s.Plan.Key.Pull {
		r.Recorded = s.ClusterRecord.RunInfo.Run
	}
	return r
}

// LockName keeps other processes on this machine from taking the cluster's name, until UnlockName or the end of this process.
func (s *State) LockName() error {
	if s.unlockName != nil {
		return nil
	}
	name := s.Plan.Name
	unlock, err := s.Records.LockName(name)
	if errors.Is(err, record.ErrNameLocked) {
		return owner.Taken(name, "another run on this machine is using it", "it holds the lock on "+s.Records.NameLock(name))
	}
	if err != nil {
		return err
	}
	// The previous holder of the lock may have written the record.
	s.unlockName, s.ClusterRecord = unlock, s.Records.Load(name)
	return nil
}

// UnlockName does nothing if the name is not locked.
func (s *State) UnlockName() {
	if s.unlockName != nil {
		s.unlockName()
		s.unlockName = nil
	}
}
