package diagnose

import (
	"strings"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// printable makes text one line, with single spaces and no control characters.
func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) && !strings.Contains(text, "  ") {
		return strings.TrimSpace(text)
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// quote makes a statement fit to show: printable, and short, around offset at. The result keeps no long line in memory.
func quote(text string, at int) string {
	const width, lead = 400, 120
	if len(text) > width {
		from := 0
		if at > width-lead/2 {
			from = min(at-lead, len(text)-width)
		}
		cut := text[from : from+width]
		if from+width < len(text) {
			cut += "…"
		}
		text = cut
		if from > 0 {
			text = "…" + cut
		}
	}
	return strings.Clone(printable(text))
}

// shorten makes an error message fit into a sentence. It cuts the middle, since a chain of errors starts with the
// operation and ends with the cause.
func shorten(message string) string { return strings.TrimRight(quote(cutMiddle(message), 0), ".:, ") }

func cutMiddle(message string) string {
	const head, tail = 120, 200
	if len(message) <= head+tail+10 {
		return message
	}
	return message[:head] + " … " + message[len(message)-tail:]
}

// withoutTime removes the time from a klog header, so that the repeats of a statement are equal.
func withoutTime(statement string) string {
	if logs.KlogHeader(statement) != 0 {
		return statement
	}
	return strings.TrimLeft(statement[1:], "0123456789:. ")
}

// withoutIDs removes what differs between the repeats of one error: the name of its subject, and words with digits.
func withoutIDs(message, subject string) string {
	if name := subject[strings.LastIndexAny(subject, "/:")+1:]; len(name) > 2 {
		message = strings.ReplaceAll(message, name, "")
	}
	var kept strings.Builder
	for word := range strings.SplitSeq(cutMiddle(message), " ") {
		if strings.IndexFunc(word, func(r rune) bool { return '0' <= r && r <= '9' }) < 0 {
			kept.WriteString(word)
		}
	}
	return kept.String()
}
