package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

var killed = &rule{
	id: "killed", blame: Harness, rank: reported,
	summary: "{key} did not finish: the process was killed, or is still running.",
	next:    "If it was killed, the job's next run or kops-e2e janitor deletes what it left.",
}

// A startedVerb is a verb of this deployer whose end the log has not shown.
type startedVerb struct {
	name, process string
	order         int
}

// verbs is what the log of this deployer says of its calls.
type verbs struct {
	running []startedVerb
	// process is that of the latest call.
	process string
}

var stageOfVerb = map[string]string{"Down": events.Teardown, "DumpClusterLogs": events.Dump}

func (s *scanner) verb(e events.Event) {
	this := startedVerb{quote(e.Subject, 0), quote(e.Code, 0), s.now.order}
	s.verbs.process = this.process
	if e.Outcome == events.Began {
		if len(s.verbs.running) < maxGroups {
			s.verbs.running = append(s.verbs.running, this)
		}
		s.begin(cmp.Or(stageOfVerb[this.name], events.Main))
		return
	}
	if s.now.stage == events.Tests {
		s.begin(events.Main)
	}
	start := 0
	if i := slices.IndexFunc(s.verbs.running, func(v startedVerb) bool { return v.name == this.name && v.process == this.process }); i >= 0 {
		start = s.verbs.running[i].order
		s.verbs.running = slices.Delete(s.verbs.running, i, i+1)
	} else if this.name != step.UpVerb && this.name != step.TestVerb {
		return // The log does not show which failures were this verb's.
	}
	if e.Outcome == events.Passed {
		s.settle(s.retries.take(func(r *retry) bool { return r.order > start }), &s.cleared)
		// Down goes on after a signal, and the call still fails.
		s.clear(func(g *group) bool { return g.order > start && (g.rule.id != "aborted" || !g.inTeardown()) })
	}
}

// conclude takes the finding that the deployer printed, in place of those that its earlier lines gave.
func (s *scanner) conclude(e events.Event) {
	f := parseConclusion(e, s.file)
	if f.Rule == "" {
		return
	}
	s.settle(s.retries.takeAll(), &s.open)
	s.verbs.running = slices.DeleteFunc(s.verbs.running, func(v startedVerb) bool { return v.process == s.verbs.process })
	maps.DeleteFunc(s.open.byKey, func(_ groupKey, g *group) bool {
		if g.rule.id == f.Rule && g.conclusion == nil && f.Subjects == nil {
			f.Subjects = g.finding().Subjects
		}
		return g.conclusion == nil && (g.rule.id == f.Rule || g.rule.generic || g.rank == symptom && len(f.Effects) > 0)
	})
	if key := (groupKey{rule: conclusion, key: f.Summary}); s.open.byKey[key] == nil && len(s.open.byKey) < maxGroups {
		s.open.put(&group{groupKey: key, moment: s.now, rank: reported, conclusion: &f})
	}
}

// conclusion stands for the rule of a finding that was read from a log, which may be that of a later release.
var conclusion = &rule{rank: reported}

func (s *scanner) addKilled() {
	for _, v := range s.verbs.running {
		s.open.add(match{rule: killed, key: v.name}, events.Event{}, moment{order: v.order})
	}
	s.verbs.running = nil
}
