package events

import (
	"regexp"
	"strings"
)

var chainMarkers = func() (all []marker) {
	for _, label := range []string{"Error: ", "error: ", "ERROR: ", "fatal: ", "Fatal: ", "FATAL: ", "[FATAL] "} {
		all = append(all, marker{label, errorLabel(len(label), Failed)})
	}
	for _, label := range []string{"[ERROR] ", "[error] "} {
		all = append(all, marker{label, errorLabel(len(label), Logged)})
	}
	for _, words := range []string{"error ", "Error ", "failed to ", "Failed to ", "unable to ", "Unable to ", "cannot ", "Cannot ", "could not ", "Could not "} {
		all = append(all, marker{words, errorWords})
	}
	for _, words := range []string{" failed: ", " failed with ", " failed because ", "timed out ", "Timed out ", " was refused", " denied", " NOT ready", " nodes are available: "} {
		all = append(all, marker{words, failureWords})
	}
	return append(all, marker{" is not ready: ", notReadyWords})
}()

// notReadyWords parses a wait, at any level. It matters only if it recurs.
func notReadyWords(_ *Parser, s *statement, _ int) bool {
	if s.outcome == Noted && s.level == 'I' {
		s.outcome = Logged
	}
	return false
}

// errorLabel parses the label that cobra, kubectl, git and others put before the error at which they exit, or a logger
// before one that it only logs.
func errorLabel(length int, outcome Outcome) func(*Parser, *statement, int) bool {
	return func(_ *Parser, s *statement, at int) bool {
		switch {
		case s.outcome == Failed || s.message != "":
		case s.starts(at) && (s.level == 0 || s.level == 'F'):
			s.outcome, s.start, s.body = outcome, at, at+length
		case s.level != 'I' && s.outcome == Noted:
			s.outcome = Logged
			if s.level == 0 {
				s.start, s.body = at, at+length
			}
		}
		return false
	}
}

// errorWords parses a message that has no label. Old kops printed its last error so.
func errorWords(_ *Parser, s *statement, at int) bool {
	switch {
	case s.outcome != Noted:
	case s.level == 0 && s.starts(at):
		s.outcome, s.start, s.body = Logged, at, at
		if s.Text[at]|0x20 == 'e' && strings.Contains(s.Text[at:], ": ") {
			s.outcome = Failed
		}
	case at > 0 && isLetter(s.Text[at-1]) || !strings.Contains(s.Text[at:], ": "):
	case s.level == 'W' || s.level == 'I' && at == s.body:
		s.outcome = Logged
	case s.level == 0:
		s.outcome, s.start, s.body = Logged, at, at
	}
	return false
}

// failureWords parses a sentence that reports a failure in its middle.
func failureWords(_ *Parser, s *statement, _ int) bool {
	if s.outcome == Noted && s.level != 'I' {
		s.outcome = Logged
	}
	return false
}

// parseChain emits the error that a statement holds, if no more specific shape has claimed it.
func parseChain(p *Parser, s *statement) bool {
	e := Event{Shape: Chain, Outcome: s.outcome, Message: s.message}
	if s.level == 'F' {
		e.Outcome = Failed
	} else if s.level == 'E' && e.Outcome == Noted {
		e.Outcome = Logged
	}
	if e.Outcome == Noted {
		return false
	}
	if e.Message == "" {
		e.Message = structuredKlog(s.Text[s.body:])
	}
	// No program of a job logs in fields.
	if s.message != "" && p.shell.program == "" {
		e.Code = Component
	}
	e.Program = s.unit()
	if e.Program == "" && s.level == 0 {
		e.Program = p.shell.program
	}
	held := p.hold(s, s.start, e)
	held.complete = completeChain
	if s.level != 0 && strings.HasSuffix(strings.TrimSpace(s.Text), "=<") {
		held.open = untilLineStarts(">")
	} else if strings.HasSuffix(s.Text, "failed to connect to {") { // gRPC has printed the address as indented JSON.
		held.open, held.complete = untilLineStarts("}"), joinLines
	}
	return true
}

func joinLines(e *Event) {
	for _, line := range e.More {
		e.Message += " " + strings.TrimSpace(line.Text)
	}
	e.More = nil
}

// untilLineStarts takes the lines of a value, such as one that klog prints between "<" and ">".
func untilLineStarts(end string) func(string) bool {
	hasEnded := false
	return func(line string) bool {
		isInside := !hasEnded
		hasEnded = hasEnded || strings.HasPrefix(strings.TrimSpace(line), end)
		return isInside
	}
}

func completeChain(e *Event) {
	if head, _, isSplit := strings.Cut(e.Message, `" err=<`); isSplit && len(e.More) > 0 {
		e.Message = joinLinks(strings.TrimPrefix(head, `"`), strings.TrimSpace(e.More[0].Text))
		e.More = e.More[1:]
	}
	// Kubernetes' components log their last error so, at level E.
	if reason, isLast := strings.CutPrefix(e.Message, "command failed: "); isLast {
		e.Outcome, e.Code, e.Message = Failed, Component, reason
	}
	if IsLostLease(e.Message) || strings.HasPrefix(e.Message, "Error starting controllers: ") {
		e.Outcome, e.Code = Failed, Component
	}
}

// IsLostLease reports whether a message is the one with which a controller exits when it is no longer the leader.
func IsLostLease(message string) bool {
	message = strings.TrimPrefix(strings.Trim(message, `" `), "migration ")
	return strings.EqualFold(message, "leaderelection lost") || strings.EqualFold(message, "leader election lost")
}

// Component is the code of a Chain that one of Kubernetes' components printed as it exited.
const Component = "component"

// Links splits a chain of errors at each ": " that is outside quotes and brackets.
func Links(chain string) []string {
	var links []string
	depth, inQuotes, from := 0, false, 0
	for i := 0; i < len(chain); i++ {
		switch c := chain[i]; {
		case c == '"':
			inQuotes = !inQuotes
		case inQuotes:
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth = max(0, depth-1)
		case c == ':' && depth == 0 && strings.HasPrefix(chain[i:], ": "):
			links, from = append(links, chain[from:i]), i+len(": ")
		}
	}
	return append(links, chain[from:])
}

var (
	exitStatus = regexp.MustCompile(`^(?:exit (?:status|code)|.*\b(?:exited with|returned non-zero exit) (?:exit )?(?:status|code)):? ?(\d+)`)
	timeout    = regexp.MustCompile(`^(?:context (?:deadline exceeded|canceled)|timed out waiting for the condition)`)
)

var signal = regexp.MustCompile(`([^:\s][^:\n]*): signal: (killed|segmentation fault|bus error|abort\w*)`)

func parseSignal(message string) (Cause, bool) {
	m := signal.FindStringSubmatch(message)
	if m == nil {
		return Cause{}, false
	}
	return Cause{Shape: Signal, Subject: strings.TrimPrefix(m[1], "failed to run "), Code: m[2], Message: m[0]}, true
}

// parseLinks reads a message of no other shape. Its last link is the cause.
func parseLinks(message string) Cause {
	links := Links(message)
	last := strings.TrimSpace(links[len(links)-1])
	c := Cause{Shape: Chain, Message: message}
	if strings.Contains(last, "exit") && exitStatus.MatchString(last) {
		c.Shape, c.Code = ExitStatus, group(exitStatus, last)
	} else if timeout.MatchString(last) {
		c.Shape = Timeout
	}
	return c
}
