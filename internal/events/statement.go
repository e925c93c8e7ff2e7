package events

import (
	"iter"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// A statement is a line, or the part of one that starts at a klog header.
type statement struct {
	Line
	// before is the rest of the line before a klog header.
	before string
	// level is the I, W, E or F of that header.
	level byte
	// start is the offset of a label such as "Error: ", and body that of the message after a label or a header.
	start, body int

	// outcome is what the words of the line suggest so far.
	outcome Outcome
	// message replaces the text from body on, where a structured logger has split it into fields.
	message string
	// parsed is whether events have already said all that the statement holds.
	parsed bool
}

// statements splits a line before each klog header, since web pages join the lines of a log.
func statements(number int, line string) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		at := logs.KlogHeader(line)
		if at < 0 {
			yield(statement{Line: Line{number, line}})
			return
		}
		before := line[:at]
		// What ends in a colon only introduces the header, as a journal's unit does.
		if text := strings.TrimSpace(before); text != "" && !strings.HasSuffix(text, ":") && !yield(statement{Line: Line{number, before}}) {
			return
		}
		for line = line[at:]; line != ""; before = "" {
			end := len(line)
			if next := logs.KlogHeader(line[1:]); next >= 0 {
				end = next + 1
			}
			if !yield(statement{Line: Line{number, line[:end]}, before: before, level: line[0], body: headerLength(line[:end])}) {
				return
			}
			line = line[end:]
		}
	}
}

// headerLength measures a klog header. Some programs leave out its "PID file.go:N] ".
func headerLength(text string) int {
	const timeEnd, longest = len("I0102 15:04:05."), 100
	if end := strings.Index(text[:min(len(text), longest)], "] "); end >= 0 && strings.Contains(text[:end], ".go:") {
		return end + len("] ")
	}
	return len(text) - len(strings.TrimLeft(text[timeEnd:], "0123456789 "))
}

// opens reports whether a message may start at offset at. Whatever a mail program, a CI system or kubectl puts
// before a line ends in punctuation, a digit or a single letter, so only a word rules that out.
func (s *statement) opens(at int) bool {
	if at == s.body {
		return true
	}
	if at > 0 && isWordByte(s.Text[at-1]) {
		return false
	}
	before := strings.TrimRight(s.Text[:at], " \t")
	word := strings.TrimRight(before[strings.LastIndexAny(before, " \t")+1:], ":,;.")
	return len(word) < 2 || strings.ContainsFunc(word, func(r rune) bool { return r > 0x7f || !isLetter(byte(r)) })
}

// starts is opens for markers that also occur inside messages. It accepts only a short prefix, which holds no
// quotation mark, and only in a statement that has shown no error yet.
func (s *statement) starts(at int) bool {
	const longestPrefix = 160
	if at == s.body {
		return true
	}
	return s.level == 0 && s.outcome == Noted && at < longestPrefix && !strings.Contains(s.Text[:at], `"`) && s.opens(at)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isLetter(c) || isDigit(c) || strings.IndexByte(`_-./"'=(`, c) >= 0
}

// wordBefore returns the word that ends before offset at, and its offset.
func (s *statement) wordBefore(at int) (word string, start int) {
	before := strings.TrimRight(s.Text[:at], " \t")
	start = strings.LastIndexAny(before, " \t") + 1
	return before[start:], start
}

// unit returns the name in the "NAME[PID]: " that a journal or syslog puts before a line.
func (s *statement) unit() string {
	prefix := s.before
	if s.level == 0 {
		prefix = s.Text[:min(len(s.Text), 160)]
	}
	prefix, _, found := strings.Cut(prefix, "]: ")
	name, hasPID := strings.CutSuffix(strings.TrimRight(prefix, "0123456789"), "[")
	name = name[strings.LastIndexAny(name, " \t")+1:]
	if !found || !hasPID || name == "" || strings.Contains(name, "[") || strings.Contains(name, "spec.") {
		return ""
	}
	return name
}

// group returns the first group of re's match in text, or "".
func group(re *regexp.Regexp, text string) string {
	if m := re.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

// quoted returns the text between the next two quotation marks, and what follows them.
func quoted(text string) (inside, rest string) {
	_, text, _ = strings.Cut(text, `"`)
	inside, rest, _ = strings.Cut(text, `"`)
	return inside, rest
}

// trimLike removes from line a prefix like that of an earlier line. Any number matches any other, since a prefix
// usually holds the time.
func trimLike(line, prefix string) string {
	rest := line
	for prefix = strings.TrimRight(prefix, " \t"); prefix != ""; {
		switch {
		case rest != "" && isDigit(prefix[0]) && isDigit(rest[0]):
			prefix = strings.TrimLeft(prefix, "0123456789")
			rest = strings.TrimLeft(rest, "0123456789")
		case rest != "" && prefix[0] == rest[0]:
			prefix, rest = prefix[1:], rest[1:]
		default:
			return line
		}
	}
	return rest
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " \t")) }

// isRule reports whether text is a line of dashes.
func isRule(text string) bool {
	return strings.HasSuffix(strings.TrimSpace(text), "--------------------")
}
