package diagnose

import (
	"regexp"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// Healthy programs log many errors. So a failure in a program's log counts only if it is the program's last word, or
// recurs to the end. In a job's log, the stages say what has cleared.

const (
	// exitTime and exitLines are how long a program, and whatever runs it, may go on logging after its last word.
	exitTime, exitLines = 30 * time.Second, 8
	// untimedLines is the same for a log without times that is read alone, which may be an excerpt.
	untimedLines = 100
	// longestBackoff is the longest pause after which a program of a cluster tries again.
	longestBackoff = 15 * time.Minute
	// longEnough is how long an error must recur in a program that has shown that it works.
	longEnough = 2 * time.Minute
)

// A point is a place in a log. at is zero until a line has had a time.
type point struct {
	order int
	at    time.Time
}

// A recurrence says when something was seen, in the order of the file.
type recurrence struct {
	first, last point
	count       int
	// gap and interval are the longest distances between two sightings, in time and in events.
	gap      time.Duration
	interval int
}

func (r *recurrence) see(p point) { r.merge(recurrence{first: p, last: p, count: 1}) }

func (r *recurrence) merge(other recurrence) {
	if r.count == 0 {
		*r = other
		return
	}
	r.gap, r.interval = max(r.gap, other.gap), max(r.interval, other.interval, other.first.order-r.last.order)
	if r.first.at.IsZero() {
		r.first.at = other.first.at
	}
	if other.first.order > r.last.order && !r.last.at.IsZero() {
		r.gap = max(r.gap, other.first.at.Sub(r.last.at).Abs())
	}
	if other.last.order > r.last.order {
		r.last, r.count = other.last, r.count+other.count
	}
}

func (r recurrence) duration() time.Duration { return r.last.at.Sub(r.first.at).Abs() }

// An extent is what a scanner has seen of a whole log.
type extent struct {
	first, last point
	// trend is below zero if the times mostly fall, as in a journal that has its newest line first.
	trend int
}

func (x *extent) see(p point) {
	if x.first.at.IsZero() {
		x.first.at = p.at
	} else {
		x.trend += p.at.Compare(x.last.at)
	}
	x.last = p
}

func (x extent) isReversed() bool { return x.trend < -2 }

// latest returns the log's last point in time, and that of r.
func (x extent) latest(r recurrence) (end, seen point) {
	if x.isReversed() {
		return x.first, r.first
	}
	return x.last, r.last
}

// linesAfter counts the events that are later than r.
func (x extent) linesAfter(r recurrence) int {
	end, seen := x.latest(r)
	return max(end.order-seen.order, seen.order-end.order)
}

// reachesEnd reports whether r would have been seen again by the log's end, had it gone on. lines is the allowance for
// a log without times.
func (x extent) reachesEnd(r recurrence, lines int) bool {
	end, seen := x.latest(r)
	if seen.at.IsZero() {
		if !end.at.IsZero() { // Another program has started since.
			lines = min(lines, 3*exitLines)
		}
		return x.linesAfter(r) <= lines+r.interval
	}
	return end.at.Sub(seen.at).Abs() <= exitTime+min(r.gap, longestBackoff)*3/2
}

// cutOff matches the errors of a program that cannot do its work: it cannot reach a server, the server refuses it, it
// has no room, or it cannot set up a pod or an object. Healthy programs repeat other errors for ever.
var cutOff = regexp.MustCompile(`connection refused|i/o timeout|no route to host|network is unreachable|no such host|` +
	`Unauthorized|is forbidden: User|handshake failed|error from apply on |x509: |tls: |no space left|space exceeded|` +
	` is not ready: |NetworkPluginNotReady|network for sandbox|process manifest file|(?:Run|Create|Config)PodSandbox|OCI runtime create failed`)

// routine matches those of these errors that a client's request causes, or a pod that has just been deleted.
var routine = regexp.MustCompile(`error forwarding port|no relationship found between node`)

// persists reports whether a failure stands at the end of a program's log.
func (s *scanner) persists(g *group, lines int) bool {
	if g.rule.generic {
		lines = min(lines, 3*exitLines)
	}
	switch {
	case endsAScript(g.rule) && s.wentOnAfter(g.seen):
		return false
	case !s.extent.reachesEnd(g.seen, lines):
		return false
	case g.gaveUp, !s.booted && g.rule != unknownError:
		return true
	}
	least := min(longEnough, s.extent.last.at.Sub(s.extent.first.at).Abs()/4)
	if g.rule.lasts == untilRound && g.rank != symptom { // Another service is down, as it is while a cluster starts.
		least = longEnough
	}
	isLastLine := g.seen.last.order == s.extent.last.order
	recurs := g.seen.count > 1 && (g.seen.duration() >= least || isLastLine)
	if g.rule == unknownError {
		isWholeLog := !s.booted && s.extent.last.order <= exitLines
		return isWholeLog || (recurs && cutOff.MatchString(g.says) && !routine.MatchString(g.says))
	}
	return recurs
}

// endsAScript reports whether a rule is for an error of some command, at which a script either stops or goes on.
func endsAScript(r *rule) bool {
	return r == unknownFailure || r == programFailed || r == programMissing
}

// wentOnAfter reports whether too many lines follow an error for it to be a script's last word, whatever their times.
// A script that has gone on after the error once gets less benefit of the doubt.
func (s *scanner) wentOnAfter(seen recurrence) bool {
	if seen.count > 1 {
		return s.extent.linesAfter(seen) > exitLines
	}
	return s.extent.linesAfter(seen) > untimedLines
}

// dropOutlived ends the scan of a whole log, and keeps the failures that it has not outlived.
func (s *scanner) dropOutlived(lines int) {
	s.endLog()
	hasFailed := false
	for _, g := range s.open.byKey {
		// A job that shows no stage may have passed with any error.
		isOfJob := s.isJob && !g.rule.generic && g.rank != noise && (s.now.stage != "" || g.retried || g.rule.lasts != untilPass)
		g.stands = isOfJob || g.rule.lasts == forGood && g.rule.blame != Cloud || s.persists(g, lines)
		hasFailed = hasFailed || g.stands && g.rank != noise
	}
	for key, g := range s.open.byKey {
		switch {
		case s.isJob && hasFailed:
		case !g.stands, g.rank == noise && !s.isJob && s.extent.last.order > exitLines:
			delete(s.open.byKey, key)
		case g.rule == unknownError && g.seen.count > 1 && !s.isJob:
			g.rule, g.rank = keepsFailing, min(g.rank, suspect)
		}
	}
	s.addLastWord()
}

// showsJob reports whether only a job's programs report an event, and not those of a machine or a pod.
func showsJob(e events.Event) bool {
	ofJobs := []events.Shape{
		events.Test, events.Suite, events.Verb, events.Conclusion, events.Validation, events.Deletion, events.Eviction, events.Terraform,
		events.Task, events.Shell, events.Make, events.Compiler, events.Stage,
	}
	return slices.Contains(ofJobs, e.Shape) && e.Code != events.Boot && !namesComponent(e.Program)
}
