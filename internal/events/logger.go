package events

import (
	"regexp"
	"strings"
)

// loggerMarkers are for logrus, slog and zap, which containerd, Cilium, etcd and most add-ons use.
var loggerMarkers = []marker{
	{"level=", parseLogger}, {`"level":`, parseLogger}, {`"severity":`, parseLogger},
}

var (
	loggerLevels = map[string]Outcome{"fatal": Failed, "panic": Failed, "error": Logged}
	messageKey   = regexp.MustCompile(`\b(?:msg|message)"?[=:] ?"`)
	errorKey     = regexp.MustCompile(`\berr(?:or)?"?[=:] ?"`)
	// fieldEnd is the quotation mark that ends a value. The escapes of those inside it have been undone.
	fieldEnd = regexp.MustCompile(`"(?: "?[\w.-]+"?=|,"[\w.-]+":|}?\s*$)`)
)

func parseLogger(_ *Parser, s *statement, at int) bool {
	level := strings.TrimLeft(s.Text[at+strings.IndexAny(s.Text[at:], "=:")+1:], ` "`)
	outcome := loggerLevels[strings.ToLower(level[:min(len(level), len("error"))])]
	if strings.HasPrefix(level, "warn") && errorKey.MatchString(s.Text) {
		outcome = Logged
	}
	if outcome == Noted || s.outcome == Failed || s.message != "" {
		return false
	}
	s.outcome, s.start = outcome, at
	s.message = joinLinks(field(s.Text, messageKey), field(s.Text, errorKey))
	return false
}

// field returns the quoted value of a key.
func field(text string, key *regexp.Regexp) string {
	at := key.FindStringIndex(text)
	if at == nil {
		return ""
	}
	value := text[at[1]:]
	if end := fieldEnd.FindStringIndex(value); end != nil {
		return value[:end[0]]
	}
	return value
}

func joinLinks(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + ": " + second
}

// structuredKlog turns klog's `"message" err="cause" key="value"` into a chain. It leaves other text as it is.
func structuredKlog(text string) string {
	if strings.HasPrefix(text, `"msg"="`) { // klogr quotes its keys too.
		text = strings.Replace(strings.TrimPrefix(text, `"msg"=`), `" "error"="`, `" err="`, 1)
	}
	message, rest, found := strings.Cut(text, `" err="`)
	if !found || !strings.HasPrefix(message, `"`) {
		return text
	}
	if end := fieldEnd.FindStringIndex(rest); end != nil {
		rest = rest[:end[0]]
	}
	return joinLinks(message[1:], rest)
}
