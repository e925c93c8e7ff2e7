package events

import (
	"regexp"
	"strings"
)

// A pending event may yet get more lines.
type pending struct {
	Event
	// prefix is what stood before the event in its first line, and indent the blank space that ends it.
	prefix string
	indent int
	// open, if set, takes the following lines whatever they hold, until it reports one that is not the event's.
	open func(line string) bool
	// complete, if set, fills in the event from its lines.
	complete func(*Event)
}

func newPending(s *statement, at int, e Event) *pending {
	prefix := s.before
	if s.level == 0 {
		prefix = s.Text[:at]
	}
	return &pending{Event: e, prefix: prefix, indent: len(prefix) - len(strings.TrimRight(prefix, " \t"))}
}

// claims takes a line that is part of a multi-line shape, before any marker is looked for in it.
func (e *pending) claims(s *statement) bool {
	if s.level != 0 || len(e.More) >= maxMore {
		return false
	}
	line := trimLike(s.Text, e.prefix)
	if e.open == nil {
		e.open = openedBy(e, line)
	}
	return e.open != nil && e.open(line) && e.add(s, line)
}

// continuation starts the further lines of the errors of the clouds' SDKs, of kops' tasks and of a list of errors.
var continuation = regexp.MustCompile(`^\s*(?:status code: |caused by: |(?:More d|D)etails:|Reason: |Response: |Example error: |=* ?RESPONSE ERROR|Description=|[*-] )`)

// continues takes a line of no shape, if it is indented or the event's last line is unfinished.
func (e *pending) continues(s *statement) bool {
	if s.level != 0 || len(e.More) >= maxMore {
		return false
	}
	line := trimLike(s.Text, e.prefix)
	message := strings.TrimSpace(e.Message)
	if len(e.More) > 0 {
		message = strings.TrimSpace(e.More[len(e.More)-1].Text)
	}
	announced := isUnfinished(message) && (len(e.More) == 0 || s.outcome != Failed)
	indented := s.outcome != Failed && (strings.TrimSpace(line) == "" || indentOf(line) > e.indent)
	return (announced || indented || continuation.MatchString(line)) && e.add(s, line)
}

// isUnfinished reports whether a message goes on in the next line, as one that a mail program has wrapped does.
func isUnfinished(message string) bool {
	return message == "" || strings.HasSuffix(message, ":") || strings.HasSuffix(message, ",")
}

func (e *pending) add(s *statement, line string) bool {
	if strings.TrimSpace(line) != "" {
		e.More = append(e.More, Line{s.Number, line})
	}
	return true
}

func (e *pending) finish() Event {
	if e.complete != nil {
		e.complete(&e.Event)
	}
	e.Message = strings.TrimSpace(e.Message)
	return e.Event
}

// openedBy recognises, from the line after an error, a shape that has further lines with no indent.
func openedBy(e *pending, line string) func(string) bool {
	if open := azureBody(e, line); open != nil {
		return open
	}
	if open := gceDetails(e, line); open != nil {
		return open
	}
	return terraformBody(e, line)
}
