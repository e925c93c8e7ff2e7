package compare

import (
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// An Outcome is what became of diagnosing one run.
type Outcome struct {
	Run string
	// Cluster is the name of the run's cluster, if that is known.
	Cluster   string
	Diagnosis diagnose.Diagnosis
	Err       error
	// Streak is set if the run is the latest of a job that is red.
	Streak *Streak
	// Unfinished is set if Run is a job none of whose runs has a result.
	Unfinished bool
}

// A Streak is a job's red runs since its last green one.
type Streak struct {
	Job string `json:"job"`
	// Since is when the first of them ended. If OrLonger is set, earlier runs were not read.
	Since time.Time `json:"since"`
	// Latest is when the last of them ended, which shows a job that no longer runs.
	Latest    time.Time `json:"latest"`
	Runs      int       `json:"runs"`
	OrLonger  bool      `json:"orLonger,omitempty"`
	LastGreen string    `json:"lastGreen,omitempty"`
}

// A Triage sorts runs by their top finding. Only Unfinished may be nil, and runs keep their order.
type Triage struct {
	// Groups has the most frequent cause first.
	Groups    []Group      `json:"groups"`
	NoFinding []string     `json:"noFinding"`
	Unread    []Unreadable `json:"unreadable"`
	// Unfinished are the jobs none of whose runs has a result.
	Unfinished []string `json:"unfinished,omitempty"`
}

// A Group is the runs that have one cause.
type Group struct {
	// Cause is the top finding of the first run.
	Cause diagnose.Finding `json:"cause"`
	Runs  []Member         `json:"runs"`
}

// A Member is a run, with the cause in its own words.
type Member struct {
	Run     string  `json:"run"`
	Summary string  `json:"summary"`
	Red     *Streak `json:"red,omitempty"`
}

// An Unreadable run is in no group even if a part was read, because the cause may be in the rest.
type Unreadable struct {
	Run   string `json:"run"`
	Error string `json:"error"`
}

// SortByCause groups the outcomes.
func SortByCause(outcomes []Outcome) Triage {
	report := Triage{Groups: []Group{}, NoFinding: []string{}, Unread: []Unreadable{}}
	indexes := map[string]int{}
	for _, o := range outcomes {
		switch {
		case o.Err != nil:
			report.Unread = append(report.Unread, Unreadable{o.Run, o.Err.Error()})
		case o.Unfinished:
			report.Unfinished = append(report.Unfinished, o.Run)
		case len(o.Diagnosis.Findings) == 0:
			report.NoFinding = append(report.NoFinding, o.Run)
		default:
			top := o.Diagnosis.Findings[0]
			key := signature(top, o.Cluster)
			if _, known := indexes[key]; !known {
				indexes[key] = len(report.Groups)
				report.Groups = append(report.Groups, Group{Cause: top})
			}
			group := &report.Groups[indexes[key]]
			group.Runs = append(group.Runs, Member{o.Run, top.Summary, o.Streak})
		}
	}
	slices.SortStableFunc(report.Groups, func(a, b Group) int { return len(b.Runs) - len(a.Runs) })
	return report
}
