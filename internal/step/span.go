package step

import (
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// The names of the verbs that readers of a trace treat specially.
const (
	// ScriptVerb spans the calls of a script that `kops-e2e run` wraps.
	ScriptVerb = "Script"
	DownVerb   = "Down"
	UpVerb     = "Up"
	TestVerb   = "Test"
)

// A Result is how a span ended.
type Result string

// The results of a span.
const (
	Running Result = "running"
	Passed  Result = "passed"
	Warned  Result = "warned"
	Failed  Result = "failed"
	// Stopped spans were cancelled because another failed.
	Stopped Result = "stopped"
)

// A Span is a verb, a step or a gate.
type Span struct {
	// Path is the names from the verb down to this span.
	Path   []string  `json:"path"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
	Result Result    `json:"result"`
	// Detail is the error, or what a running span waits for.
	Detail string `json:"detail,omitempty"`
	// Causes are the typed causes of a failure. They are absent if only other programs' output explains it.
	Causes []failure.Cause `json:"causes,omitempty"`
	// Tests are the results of a span that ran a tester.
	Tests *testresults.Summary `json:"tests,omitempty"`
}

// Name is the last element of the path.
func (s Span) Name() string { return s.Path[len(s.Path)-1] }

// Title is the whole path, for people.
func (s Span) Title() string { return strings.Join(s.Path, " / ") }

// Duration is how long the span took, or has taken so far.
func (s Span) Duration() time.Duration {
	if s.End.IsZero() {
		return time.Since(s.Start)
	}
	return s.End.Sub(s.Start)
}

// Nested returns spans with each one's descendants right after it. Steps that run together begin in any order.
func Nested(spans []Span) []Span {
	nested := make([]Span, 0, len(spans))
	for _, span := range spans {
		at := len(nested)
		for parent := span.Path[:len(span.Path)-1]; at > 0 && len(parent) > 0; at-- {
			if path := nested[at-1].Path; len(path) >= len(parent) && slices.Equal(path[:len(parent)], parent) {
				break
			}
		}
		nested = slices.Insert(nested, at, span)
	}
	return nested
}
