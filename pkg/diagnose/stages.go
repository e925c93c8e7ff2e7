package diagnose

import (
	"maps"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// stage follows the parts of a job. When one passes, the failures that it waited out are no longer causes.
func (s *scanner) stage(e events.Event) {
	if e.Outcome == events.Began {
		s.begin(e.Code)
		return
	}
	covers := func(moment) bool { return true }
	switch e.Code {
	case events.Teardown:
		covers = func(at moment) bool { return at.inTeardown() }
	case events.Exit:
		// Upstream's deployer can exit 0 although the deletion failed.
		s.clear(func(g *group) bool { return g.rule.lasts != forGood && (g.stage != events.Teardown || g.rule.generic) })
		covers = func(at moment) bool { return at.stage != events.Teardown }
	case events.Boot:
		s.started(e.Program)
		return
	default:
		s.begin(events.Main)
	}
	s.settle(s.retries.take(func(r *retry) bool { return covers(r.moment) }), &s.cleared)
	s.clear(func(g *group) bool { return covers(g.moment) && g.rule.lasts != forGood })
}

// started clears the errors of a program on a machine. A journal also holds those of other programs.
func (s *scanner) started(program string) {
	if program == "" && s.isJob && s.hasFailure() {
		return // A job that has failed prints the logs of its cluster.
	}
	s.booted = true
	s.isJob = s.isJob && s.now.stage != "" // The commands so far were those of a container's entry point.
	if s.extent.isReversed() {
		return // The errors so far came later.
	}
	for _, shape := range []events.Shape{events.Task, events.Nodeup, events.Etcd} {
		s.settle(s.retries.takeOf(shape, func(r *retry) bool { return r.Program == "" || r.Program == program }), &s.cleared)
	}
	s.clear(func(g *group) bool {
		return (g.program == "" || g.program == program) && g.rule.lasts != forGood && g.rank != symptom
	})
}

func (s *scanner) begin(stage string) {
	if stage == s.now.stage {
		return
	}
	next := moment{order: s.now.order, stage: stage}
	switch {
	case stage == events.Creation:
		// The teardown so far was the clean-up of an earlier cluster, which usually does not exist.
		s.stage(events.Event{Outcome: events.Passed, Code: events.Teardown})
	case stage == events.Exit:
		// The job has ended with these failures, whatever another job in the same log does.
		s.settle(s.retries.takeAll(), &s.open)
		s.exited = s.now.order
	case next.inTeardown():
		next.afterFailure = s.now.afterFailure || !s.now.inTeardown() && s.hasFailure()
	}
	s.now = next
}

func (s *scanner) hasFailure() bool {
	for _, g := range s.open.byKey {
		if g.rank != passing && g.rank != noise {
			return true
		}
	}
	return s.retries.count > len(s.retries.open[events.Deletion])
}

func (s *scanner) nextRound(shape events.Shape) {
	s.settle(s.retries.nextRound(shape), &s.cleared)
	switch shape {
	case events.Validation:
		s.clear(func(g *group) bool { return g.rule.lasts == untilRound && g.stage != events.Tests })
	case events.Shell:
		s.command = s.now.order
	case events.Suite:
		// The suite has reached its summary, so no panic ended it.
		maps.DeleteFunc(s.open.byKey, func(_ groupKey, g *group) bool { return g.stage == events.Tests && g.rule == panicked })
	}
}
