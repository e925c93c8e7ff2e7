package compare

import (
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// An Outcome is what became of diagnosing one run.
type Outcome struct {
	Run string
	// Cluster is the name of the run's cluster, if that is known.
	Cluster   string
	Diagnosis diagnose.Diagnosis
	Err       error
}

// A Triage sorts runs by their top finding. No list is nil, and runs keep their order.
type Triage struct {
	// Groups has the most frequent cause first.
	Groups    []Group      `json:"groups"`
	NoFinding []string     `json:"noFinding"`
	Unread    []Unreadable `json:"unreadable"`
}

// A Group is the runs that have one cause.
type Group struct {
	// Cause is the top finding of the first run.
	Cause diagnose.Finding `json:"cause"`
	Runs  []Member         `json:"runs"`
}

// A Member is a run, with the cause in its own words.
type Member struct {
	Run     string `json:"run"`
	Summary string `json:"summary"`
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
			group.Runs = append(group.Runs, Member{o.Run, top.Summary})
		}
	}
	slices.SortStableFunc(report.Groups, func(a, b Group) int { return len(b.Runs) - len(a.Runs) })
	return report
}
