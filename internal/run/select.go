package run

import (
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

// A Standing says how a call relates to the cluster that it means.
type Standing int

const (
	// JobDefault means that neither a name nor a record says which cluster that is.
	JobDefault Standing = iota
	// NamedByUser means that the call has only the cluster's name.
	NamedByUser
	// CreatedNothing means that the run's Up has not got the name.
	CreatedNothing
	// OwnRun means that the record is that of the call's run.
	OwnRun
)

// A Selection is the cluster that a call means.
type Selection struct {
	Name     string
	Standing Standing
	// Stored is this machine's record of the cluster as the call found it, or zero. Unless the standing is OwnRun,
	// it only says where to look.
	Stored record.Record
	// UpUnfinished is set if an earlier call of the run began an Up that has not passed.
	UpUnfinished bool
}

// Select answers which cluster a call means, from its flags, its job and this machine's records. It changes nothing.
func Select(in plan.Invocation) Selection {
	p, _ := plan.New(in, record.Record{}) // Open reports what is wrong with the flags.
	records := record.Open(p.Environ)
	if p.Up {
		return Selection{Name: p.Name, Standing: CreatedNothing, Stored: records.Load(p.Name)}
	}

	name, named := chooseName(p, records)
	stored := records.Load(name)
	ofRun := records.Run(p.Key, name)
	if !isWhereFlagsSay(p, stored) {
		stored = record.Record{}
	}
	// Outside a job, only a repeated Down is part of a run that has ended.
	if !isWhereFlagsSay(p, ofRun) || ofRun.Deleted && !p.Key.InJob() && !p.Down {
		ofRun = record.Record{}
	}
	// A person may take up any of this machine's runs.
	if p.Recorded || named && !p.Key.InJob() && ofRun.Cluster == "" && stored.HasCluster() {
		ofRun = stored
	}

	s := Selection{Name: name, Stored: stored, UpUnfinished: ofRun.UpUnfinished || ofRun.Cluster != "" && ofRun.RunInfo.Run == ""}
	switch {
	case ofRun.RunInfo.Run != "":
		s.Standing, s.Stored = OwnRun, ofRun
	case ofRun.NameTaken && p.Key.InJob():
		s.Standing = CreatedNothing
	case named:
		s.Standing = NamedByUser
	}
	return s
}

// chooseName returns the name that the user gave, or else that of the run's record, or else the job's default.
func chooseName(p *plan.Plan, records record.Store) (name string, named bool) {
	if p.Named || p.GuessedName {
		return p.Name, p.Named
	}
	// The env file of an Up sets CLUSTER_NAME. It never chooses what a call creates or deletes.
	exported := p.Environ.Get("CLUSTER_NAME")
	onlyTests := p.Test && !p.Build && !p.Down
	if onlyTests && plan.IsValidName(exported) && records.Load(exported).Cluster != "" {
		return exported, true
	}
	if found := records.Find(p.Key, p.GivenCloud); found.Cluster != "" {
		return found.Cluster, false
	}
	return p.Name, false
}

// isWhereFlagsSay is false for the record of a namesake on another cloud, or in another project.
func isWhereFlagsSay(p *plan.Plan, rec record.Record) bool {
	otherCloud := p.GivenCloud != "" && rec.Cloud != p.GivenCloud
	otherProject := p.GivenProject != "" && rec.Project != "" && rec.Project != p.GivenProject
	return !otherCloud && !otherProject
}

// Caller describes the call to the rule of ownership.
func (s *State) Caller() owner.Caller {
	p, caller := s.Plan, s.Plan.Caller()
	switch {
	case s.Standing == OwnRun:
		rec := s.Record()
		caller.Bound, caller.Run, caller.Ended = true, rec.RunInfo.Run, rec.Deleted
		// The --force of an Up was about the earlier cluster.
		caller.Force = p.Force && !p.Up
	case p.Up:
		caller.Creates = true
		if s.Stored.Key == p.Key || s.Stored.Key.Job == "" && p.Key.Job == "" {
			caller.Run = s.Stored.RunInfo.Run
		}
	case s.Standing == CreatedNothing:
		caller.Bound = true
	}
	return caller
}

// Key is that of the call's run. A person who takes up a job's run gets that run's.
func (s *State) Key() record.Key {
	if s.Standing == OwnRun && !s.Plan.Up {
		return s.Stored.Key
	}
	return s.Plan.Key
}
