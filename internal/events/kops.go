package events

import (
	"regexp"
	"strings"
)

var kopsMarkers = []marker{
	{`error running task "`, parseTaskRetry},
	{"deadline exceeded executing task ", parseTaskDeadline},
	{"Tasks: ", parseTaskRound},
	{"error deleting resource", parseDeletionRetry},
	{"still has dependencies", parseDeletionRetry},
	{"\tok", parseDeleted},
	{" ok", parseDeleted},
	{"error when evicting pod", parseEvictionRetry},
	{" evicted", parseEvicted},
	// Unlike kubectl, kops does not name the pods that it has evicted.
	{"to stabilize after draining", drained}, {"deleting node \"", drained},
}

func parseTaskRetry(p *Parser, s *statement, at int) bool {
	task, rest := quoted(s.Text[at:])
	if _, after, found := strings.Cut(rest, " to succeed)"); found {
		rest = after
	}
	p.hold(s, at, Event{Shape: Task, Outcome: Retrying, Subject: task, Message: strings.TrimLeft(rest, ": ")})
	return true
}

func parseTaskDeadline(p *Parser, s *statement, at int) bool {
	task, reason, found := strings.Cut(s.Text[at+len("deadline exceeded executing task "):], ". Example error: ")
	if found {
		p.hold(s, min(at, s.start), Event{Shape: Task, Outcome: Failed, Subject: task, Message: reason})
	}
	return found
}

var taskRound = regexp.MustCompile(`^Tasks: (\d+) done / (\d+) total`)

func parseTaskRound(p *Parser, s *statement, at int) bool {
	if m := taskRound.FindStringSubmatch(s.Text[at:]); m != nil && m[1] == m[2] {
		p.emit(s, Event{Shape: Task, Outcome: Passed})
	} else if m != nil {
		p.emit(s, Event{Shape: Task, Outcome: Began})
	}
	return false
}

// HasDependencies is the code of a Deletion that kops tries again, because something else has to go first.
const HasDependencies = "dependencies"

// parseDeletionRetry reads a line that starts with kops' "type:id".
func parseDeletionRetry(p *Parser, s *statement, at int) bool {
	resource, start := s.wordBefore(at)
	if !strings.Contains(strings.TrimSuffix(resource, ":"), ":") {
		return false
	}
	e := Event{Shape: Deletion, Outcome: Retrying, Subject: resource}
	if strings.HasPrefix(s.Text[at:], "still") {
		e.Code, s.parsed = HasDependencies, true
		p.emit(s, e)
		return false
	}
	_, e.Message, _ = strings.Cut(s.Text[at:], ": ")
	p.hold(s, start, e)
	return true
}

func parseDeleted(p *Parser, s *statement, at int) bool {
	end := at + len(" ok")
	if resource, _ := s.wordBefore(at); strings.Contains(resource, ":") && (end == len(s.Text) || s.Text[end] == ' ') {
		p.emit(s, Event{Shape: Deletion, Outcome: Passed, Subject: resource})
	}
	return false
}

// evictionError has a namespace since kubectl 1.21.
var evictionError = regexp.MustCompile(`^error when evicting pod(?:s/| )"([^"]+)"(?: (?:-n|from terminating namespace) "([^"]+)")?(?: \([^)]*\))?: (.*)`)

// parseEvictionRetry gives the pod as Subject, and its namespace as Code, since the line for its success lacks that.
func parseEvictionRetry(p *Parser, s *statement, at int) bool {
	m := evictionError.FindStringSubmatch(s.Text[at:])
	if m != nil {
		p.emit(s, Event{Shape: Eviction, Outcome: Retrying, Subject: m[1], Code: m[2], Message: m[3]})
	}
	return m != nil
}

func drained(p *Parser, s *statement, at int) bool {
	if !strings.HasSuffix(s.Text[:at], "error ") {
		p.emit(s, Event{Shape: Eviction, Outcome: Passed})
	}
	return false
}

func parseEvicted(p *Parser, s *statement, at int) bool {
	word, _ := s.wordBefore(at)
	if pod, found := strings.CutPrefix(word, "pod/"); found && pod != "" {
		p.emit(s, Event{Shape: Eviction, Outcome: Passed, Subject: pod})
	}
	return false
}
