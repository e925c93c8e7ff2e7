package diagnose

import (
	"cmp"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// A rank says how much a finding explains. A lower one comes first, and within a rank the earlier failure does.
type rank int8

const (
	// reported is the deployer's own conclusion, which had the dump to go by.
	reported rank = iota - 1
	// cause is a failure at which a program gave up, or which it was still retrying.
	cause
	// suspect is a known error after which the program may have gone on.
	suspect
	// symptom is something that the cluster lacks, for a reason that is elsewhere.
	symptom
	// limit is a timeout, which points to whatever was being waited for.
	limit
	// passing is an error that usually goes away, or that no rule knows and no program gave up at.
	passing
	// wrapper says only that another program failed.
	wrapper
	// aftermath is any failure of the teardown that follows another failure.
	aftermath
	// noise is what healthy runs print too.
	noise
)

// A moment is where in a job an event came.
type moment struct {
	// order counts the events.
	order int
	// stage is a code of events.Stage.
	stage string
	// afterFailure is whether the teardown began while a failure stood.
	afterFailure bool
}

func (m moment) inTeardown() bool { return m.stage == events.Dump || m.stage == events.Teardown }

func rankOf(r *rule, e events.Event, at moment) rank {
	isTest := e.Shape == events.Test || e.Shape == events.Suite
	switch {
	case r.rank == noise, at.stage == events.Dump && r.generic && r.rank != wrapper:
		return noise
	case at.stage == events.Tests && !isTest && e.Shape != events.Panic && r.lasts != forGood:
		return noise // Tests print errors on purpose.
	case at.afterFailure:
		return aftermath
	case isTest && r.rank == symptom, r.rank == passing && e.Outcome == events.Failed:
		return cause
	case e.Shape == events.Systemd && r == unknownError:
		return passing
	case r.rank != cause || r.lasts == forGood || e.Outcome > events.Logged:
		return r.rank
	case r.generic && e.Shape != events.Shell:
		return passing
	}
	return suspect
}

var priority = func() map[*rule]int {
	order := map[*rule]int{}
	for i, r := range rules {
		order[r] = i
	}
	return order
}()

// byRank orders the findings of a log. Symptoms come all at once, so their priority decides.
func byRank(a, b *group) int {
	order := cmp.Compare(a.order, b.order)
	if a.rank == symptom {
		order = 0
	}
	if a.rank == suspect && a.rule.generic != b.rule.generic {
		order = 0 // The rule that is known comes first.
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), order, byPriority(a, b))
}

// byPriority orders the findings of one error, whose parts are in no order of time.
func byPriority(a, b *group) int {
	return cmp.Or(cmp.Compare(max(a.rank, limit), max(b.rank, limit)), cmp.Compare(priority[a.rule], priority[b.rule]), cmp.Compare(a.order, b.order))
}

// withoutNoise drops the sorted groups that add nothing to the first.
func withoutNoise(groups []*group) []*group {
	if len(groups) == 0 {
		return nil
	}
	rest := slices.DeleteFunc(groups[1:], func(g *group) bool { return g.rank == noise || g.rank >= limit && g.rule.generic })
	return groups[:1+len(rest)]
}
