package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// Log diagnoses a plain or gzipped log, of this deployer or any other program. It streams, and fails for input that is
// empty or not text. If reading fails later, it returns what it found until then with the error.
func Log(ctx context.Context, r io.Reader) (Diagnosis, error) {
	s := newScanner("")
	text, err := logs.Text(r)
	switch {
	case err != nil:
	case isJUnit(text):
		_, err = s.junit(ctx, "", text)
	default:
		err = events.Read(ctx, text, s.event)
		s.dropOutlived(untimedLines)
	}
	if err != nil {
		err = fmt.Errorf("reading the log: %w", err)
	}
	return s.diagnosis(s.ranked(byRank)), err
}

// A scanner follows the events of one log, and keeps the failures that have not cleared.
type scanner struct {
	// file is the log's path among the artifacts, and program its writer, where those are known.
	file, program string

	now           moment
	open, cleared groups
	retries       retries
	verbs         verbs
	// command and exited are the order of the last traced command, and of the last end of a job.
	command, exited int
	// booted is whether a machine's program has shown that it works. Those log many errors that do no harm.
	booted bool
	// isJob is whether the log is that of a job, and not of one of a cluster's programs.
	isJob bool
	// hasJUnit is whether a JUnit file has named a failed test.
	hasJUnit bool
	extent   extent
	ending   ending
	// lastLogged is the latest error that a program has only logged.
	lastLogged events.Event
	// lastLine is set for a dumped log.
	lastLine events.Line
	// following is the group whose evidence the next lines continue, if they are indented further than indent.
	following *group
	indent    int
}

func newScanner(file string) *scanner {
	return &scanner{file: file, retries: retries{open: map[events.Shape]map[retryKey]*retry{}, rounds: map[events.Shape]int{}}}
}

// text scans text that is no line of a file.
func (s *scanner) text(text string) {
	events.Parse(text, s.event)
	s.following = nil
}

func (s *scanner) event(e events.Event) {
	s.now.order++
	if e.Shape != events.Plain {
		e.Program = cmp.Or(s.program, e.Program)
		s.isJob = s.isJob || s.program == "" && !s.booted && showsJob(e)
	}
	s.extent.see(point{s.now.order, e.Stamp})
	s.ending.see(e)
	switch {
	case e.Shape == events.Stage:
		s.stage(e)
	case e.Shape == events.Verb:
		s.verb(e)
	case e.Shape == events.Conclusion:
		s.conclude(e)
	case e.Outcome == events.Began:
		s.nextRound(e.Shape)
	case e.Outcome == events.Passed && e.Shape == events.Shell:
		s.clear(func(g *group) bool { return g.order > s.command && g.rule.lasts != forGood })
	case e.Outcome == events.Passed:
		s.settle(s.retries.passed(e), &s.cleared)
	case e.Outcome == events.Retrying:
		if e.Shape == events.Deletion {
			s.begin(events.Teardown)
		}
		s.retries.add(e, s.now)
	default:
		s.failure(e)
	}
}

// failure takes an event that no later line is expected to clear.
func (s *scanner) failure(e events.Event) {
	at := s.now
	if e.Shape == events.Task {
		// kops names only one of the tasks at which it gave up, and that task began to fail earlier.
		for _, r := range s.retries.passed(e) {
			at = r.moment
			if r.saysMoreThan(e) {
				e.Message, e.More = r.Message, r.More
			}
		}
	}
	if e.Shape == events.Suite && e.Code == events.SuiteTimeout {
		at.order = 0 // The limit explains the tests that it stopped.
	}
	if e.Shape != events.Test && strings.Contains(e.Message, "the cluster is not ready: ") {
		s.nextRound(events.Validation)
	}
	matches := judge(s.withErrorBefore(e))
	indent := len(e.Line.Text) - len(strings.TrimLeft(e.Line.Text, " \t"))
	if len(matches) == 0 && s.following != nil && indent > s.indent {
		s.following.addLine(quote(e.Line.Text, 0), Source{s.file, e.Line.Number})
		return
	}
	s.following = nil
	for _, m := range matches {
		// After the job's command, Prow's wrapper cleans up, with errors of its own.
		if at.stage == events.Exit && m.rule.lasts != forGood {
			continue
		}
		if g := s.add(m, e, at, &s.open); g != nil && e.Shape == events.Plain && g.repeats < maxRepeats && slices.Contains(g.sources, Source{s.file, e.Line.Number}) {
			s.following, s.indent = g, indent
		}
	}
}

// withErrorBefore adds the reason to a program's last word, if that says only that the program gave up waiting.
func (s *scanner) withErrorBefore(e events.Event) events.Event {
	before := s.lastLogged
	switch {
	case e.Shape != events.Chain || s.isJob:
	case e.Outcome == events.Logged && cutOff.MatchString(e.Message):
		s.lastLogged = e
	case e.Outcome == events.Failed && before.Program == e.Program && before.Message != "" && e.Stamp.Sub(before.Stamp) <= exitTime && saysNoReason(e):
		e.Message += ", after: " + before.Message
		e.More = append([]events.Line{before.Line}, e.More...)
	}
	return e
}

func saysNoReason(e events.Event) bool {
	return e.Cause().Shape == events.Timeout || events.IsLostLease(e.Message)
}

func (s *scanner) add(m match, e events.Event, at moment, into *groups) *group {
	g := into.add(m, e, at)
	if g != nil {
		g.addEvidence(m, e, s.file)
	}
	return g
}

// settle judges retries that have ended, well or not.
func (s *scanner) settle(ended []*retry, into *groups) {
	for _, r := range ended {
		for _, m := range judge(r.Event) {
			if g := s.add(m, r.Event, r.moment, into); g != nil {
				g.seen.merge(r.seen)
				if r.since.Before(g.first) {
					g.first = r.since
				}
			}
		}
	}
}

// clear moves the failures that match to those that cleared.
func (s *scanner) clear(matches func(*group) bool) {
	maps.DeleteFunc(s.open.byKey, func(key groupKey, g *group) bool {
		if g.order < s.exited || !matches(g) {
			return false
		}
		earlier := s.cleared.byKey[key]
		if earlier != nil {
			g.first, g.order = earlier.first, earlier.order
		}
		if !g.rule.generic && (earlier != nil || len(s.cleared.byKey) < maxGroups) {
			s.cleared.put(g)
		}
		return true
	})
}

// endLog turns what was still going on at the end of a log into failures.
func (s *scanner) endLog() {
	s.settle(s.retries.outdated(), &s.cleared)
	s.settle(s.retries.takeAll(), &s.open)
	s.addKilled()
	if s.now.stage == events.Tests && !s.hasFailure() {
		s.open.add(match{rule: suiteUnfinished}, events.Event{}, moment{order: s.now.order})
	}
}

// ranked ends the scan, and returns the failures that stand.
func (s *scanner) ranked(compare func(a, b *group) int) []*group {
	s.endLog()
	return withoutNoise(withWaitFirst(s.open.sorted(compare)))
}

func (s *scanner) diagnosis(ranked []*group) Diagnosis {
	d := Diagnosis{Findings: []Finding{}, MoreFindings: s.open.full || s.retries.full}
	for _, g := range ranked {
		d.Findings = append(d.Findings, g.finding())
	}
	for _, g := range s.cleared.sorted(func(a, b *group) int { return cmp.Compare(priority[a.rule], priority[b.rule]) }) {
		if s.open.byKey[g.groupKey] == nil && g.rank != noise && !g.inTeardown() {
			f := g.finding()
			f.Next = ""
			d.Cleared = append(d.Cleared, f)
		}
	}
	return d
}
