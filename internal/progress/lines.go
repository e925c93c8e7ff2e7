package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// quietFor is the least time between two lines of one span: with thousands of nodes, a gate's answer
	// changes many times a second.
	quietFor  = 3 * time.Second
	heartbeat = time.Minute
)

// lines logs each change, and a heartbeat when there has been none.
type lines struct {
	now func() time.Time

	mu       sync.Mutex
	lastLine time.Time
	waitedAt map[string]time.Time
	held     map[string]step.Span
	// told is what each running span was last logged to wait for.
	told map[string]string
}

func newLines(now func() time.Time) *lines {
	return &lines{now: now, lastLine: now(), waitedAt: map[string]time.Time{}, held: map[string]step.Span{}, told: map[string]string{}}
}

func (l *lines) change(span step.Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log(span)
}

func (l *lines) log(span step.Span) {
	title := span.Title()
	delete(l.held, title)
	if span.Result == step.Running && span.Detail != "" {
		if l.told[title] == span.Detail {
			return
		}
		if l.now().Sub(l.waitedAt[title]) < quietFor {
			l.held[title] = span
			return
		}
		l.waitedAt[title] = l.now()
	}
	l.lastLine, l.told[title] = l.now(), span.Detail
	step.Log(span)
}

func (l *lines) refresh(spans []step.Span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, span := range spans {
		if held, ok := l.held[span.Title()]; ok {
			l.log(held)
		}
	}
	if l.now().Sub(l.lastLine) < heartbeat {
		return
	}
	l.lastLine = l.now()
	running := slices.DeleteFunc(spans, func(s step.Span) bool { return s.Result != step.Running })
	var parts []string
	for _, span := range running {
		if !slices.ContainsFunc(running, func(other step.Span) bool { return strings.HasPrefix(other.Title(), span.Title()+" / ") }) {
			parts = append(parts, fmt.Sprintf("%s (%s)", span.Title(), step.Round(span.Duration())))
		}
	}
	if len(parts) > 0 {
		klog.Infof("still running: %s", strings.Join(parts, "; "))
	}
}

// Recap writes each verb and step with its time and result. It leaves out the gates that passed, and the steps that did so in no time.
func Recap(w io.Writer, spans []step.Span, colour bool) {
	var text strings.Builder
	text.WriteString("\nRecap\n")
	for _, span := range step.Nested(spans) {
		tookNoTime := len(span.Path) == 2 && step.Round(span.Duration()) == 0
		if span.Result == step.Passed && (len(span.Path) > 2 || tookNoTime) {
			continue
		}
		indent := strings.Repeat("  ", len(span.Path))
		fmt.Fprintf(&text, "%s%s %-*s %7s  %s\n", indent, mark(span.Result, colour), 32-len(indent), span.Name(), step.Round(span.Duration()), span.Result)
	}
	_, _ = io.WriteString(w, text.String())
}
