package progress

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A liveList shows the verb that is running, with its steps and gates.
type liveList struct {
	screen *screen
	colour bool
	// passing maps a span's title to transient text, such as a progress bar.
	passing sync.Map
}

func (l *liveList) display(path []string, text string) {
	l.passing.Store(step.Span{Path: path}.Title(), text)
}

// change keeps warnings on the screen. The recap has the rest.
func (*liveList) change(span step.Span) {
	if span.Result == step.Warned {
		step.Log(span)
	}
}

func (l *liveList) refresh(spans []step.Span) {
	width, height := l.screen.size()
	var lines []string
	for _, span := range step.Nested(spans) {
		if len(span.Path) == 1 && span.Result == step.Running || len(lines) > 0 {
			lines = append(lines, l.row(span, width))
		}
	}
	if room := max(height-2, 2); len(lines) > room {
		lines = append(lines[:1], lines[len(lines)-room+1:]...)
	}
	l.screen.draw(lines)
}

func (l *liveList) row(span step.Span, width int) string {
	took, detail := step.Round(span.Duration()), ""
	if span.Result == step.Running {
		took, detail = took.Truncate(time.Second), span.Detail
		if text, ok := l.passing.Load(span.Title()); ok {
			detail = fmt.Sprint(text)
		}
	}
	indent := strings.Repeat("  ", len(span.Path)-1)
	text := []rune(strings.Map(printable, fmt.Sprintf("%-*s %6s  %s", 30-len(indent), span.Name(), took, detail)))
	return indent + mark(span.Result, l.colour) + " " + strings.TrimRight(string(text[:max(0, min(len(text), width-len(indent)-3))]), " ")
}

// printable keeps text from a cluster from moving the cursor.
func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

var marks = map[step.Result]struct{ symbol, colour string }{
	step.Running: {"…", "36"}, step.Passed: {"✓", "32"}, step.Warned: {"!", "33"}, step.Failed: {"✗", "31"}, step.Stopped: {"-", "2"},
}

func mark(result step.Result, colour bool) string {
	if m := marks[result]; colour {
		return "\x1b[" + m.colour + "m" + m.symbol + "\x1b[0m"
	}
	return marks[result].symbol
}
