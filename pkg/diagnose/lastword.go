package diagnose

import (
	"regexp"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

const (
	// startTime is how long a component takes to check its settings.
	startTime = 5 * time.Second
	// maxRestarts is more than a kubelet makes in a day.
	maxRestarts = 500
)

// An ending follows how a log ends. Many programs give no sign that their last line is fatal.
type ending struct {
	first string
	// last holds the latest lines, the newest at its end.
	last [3]events.Event
	// beforeRestart is the line before the latest repeat of the first.
	beforeRestart string
	restarts      int
	// isNoLoop is set once two such lines differ, or the first line has come too often for a restart.
	isNoLoop bool
}

func (x *ending) lastLine() events.Event { return x.last[len(x.last)-1] }

func (x *ending) see(e events.Event) {
	if strings.TrimSpace(e.Line.Text) == "" {
		return
	}
	if x.first == "" {
		x.first = e.Line.Text
	} else if !x.isNoLoop && sameButForNumbers(e.Line.Text, x.first) {
		before := x.lastLine().Line.Text
		differs := x.restarts > 0 && !sameButForNumbers(before, x.beforeRestart)
		x.isNoLoop = differs || x.restarts >= maxRestarts
		x.beforeRestart = before
		x.restarts++
	}
	copy(x.last[:], x.last[1:])
	x.last[len(x.last)-1] = e
}

// loops reports whether the log is several runs of a program, which all end in the same line.
func (x *ending) loops() bool {
	return x.restarts > 0 && !x.isNoLoop && sameButForNumbers(x.lastLine().Line.Text, x.beforeRestart)
}

func sameButForNumbers(a, b string) bool {
	for {
		a, b = skipDigits(a), skipDigits(b)
		if a == "" || b == "" || a[0] != b[0] {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}

func skipDigits(text string) string {
	for text != "" && '0' <= text[0] && text[0] <= '9' {
		text = text[1:]
	}
	return text
}

var (
	// complaint matches an error that has no label and no level.
	complaint = regexp.MustCompile(`(?i): (?:.*\W)?(?:no|not|cannot|can't|unable|invalid|unknown|unexpected|missing|failed|error|must|denied|exists)\b`)
	// progress matches a level below that of an error.
	progress = regexp.MustCompile(`(?i)^I\d{4} |\b(?:info|debug|trace|notice|warn|warning)\b[\]":, ]`)
	// fileTool starts a message of a command that works only on the job's own files.
	fileTool = regexp.MustCompile(`^(tar|g?unzip|gzip|xz|cp|mv|ln|rm|mkdir|chmod|install|cat|sed|awk|grep|jq|yq|base64|sha\d+sum): `)
)

// addLastWord takes the last line of a log for an error at which its program ended, if the way the log ends shows that.
// It is for a log that has given no better finding.
func (s *scanner) addLastWord() {
	for _, g := range s.open.byKey {
		if g.rule != unknownError {
			return
		}
	}
	e := s.ending.lastLine()
	isLogged := e.Shape == events.Chain && e.Outcome == events.Logged
	if !isLogged && e.Shape != events.Plain {
		return
	}
	e.Outcome = events.Failed
	text := e.Line.Text
	switch {
	case fileTool.MatchString(text) && complaint.MatchString(text):
		e = s.ending.firstOfTools()
		s.add(match{rule: programFailed, key: "The script", says: e.Line.Text, blame: Harness, next: "Correct the script, or the file that it needs."}, e, s.now, &s.open)
	case s.isJob, s.booted, routine.MatchString(text):
	case isLogged && isComponent(e) && s.endsSoon():
		s.failure(e)
	case s.ending.loops() && (isLogged || complaint.MatchString(text) && !progress.MatchString(text)):
		s.add(match{rule: keepsFailing, key: who(e), says: e.Message}, e, s.now, &s.open)
	}
}

// firstOfTools returns the first of the messages of file tools with which the log ends. The later ones follow from it.
func (x *ending) firstOfTools() events.Event {
	i := len(x.last) - 1
	for i > 0 && fileTool.MatchString(x.last[i-1].Line.Text) {
		i--
	}
	e := x.last[i]
	e.Outcome = events.Failed
	return e
}

// endsSoon reports whether the log ends before its program could have begun its work.
func (s *scanner) endsSoon() bool {
	first, last := s.extent.first, s.extent.last
	if first.at.IsZero() {
		return last.order <= exitLines || s.ending.loops()
	}
	return last.at.Sub(first.at).Abs() <= startTime
}
