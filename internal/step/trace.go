package step

import (
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// A Trace collects the spans and metadata of one invocation.
type Trace struct {
	// Stdout and Stderr take the output of the programs that steps run.
	Stdout, Stderr io.Writer
	// Watch is told of each change to a span, possibly from several goroutines.
	Watch func(Span)
	// Display, if set, shows a passing state of the span at path.
	Display func(path []string, text string)
	// Ask, if set, puts a question to a person.
	Ask func(ctx context.Context, question string) (yes bool, err error)

	metered sync.Map

	mu       sync.Mutex
	spans    []Span
	metadata map[string]string
}

// Spans returns the spans so far, in the order that they began.
func (t *Trace) Spans() []Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.spans)
}

// Metadata returns what was noted so far.
func (t *Trace) Metadata() map[string]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.metadata)
}

type scopeKey struct{}

type scope struct {
	trace *Trace
	path  []string
	// index is that of the running span in the trace, if path is not empty.
	index int
}

// WithTrace returns a context whose steps are written to j.
func WithTrace(ctx context.Context, t *Trace) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope{trace: t})
}

func scopeOf(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(scope); ok {
		return s
	}
	return scope{trace: &Trace{Stdout: os.Stdout, Stderr: os.Stderr, Watch: Log}}
}

// Output returns where a program that a step runs should write.
func Output(ctx context.Context) (stdout, stderr io.Writer) {
	t := scopeOf(ctx).trace
	return t.Stdout, t.Stderr
}

// Confirm asks a person whether to go on. With nobody to ask, it returns otherwise.
func Confirm(ctx context.Context, question string, otherwise bool) (yes bool, err error) {
	if ask := scopeOf(ctx).trace.Ask; ask != nil {
		return ask(ctx, question)
	}
	return otherwise, nil
}

// SetMetadata records a fact for metadata.json. An empty value is ignored.
func SetMetadata(ctx context.Context, key, value string) {
	if value != "" {
		ReplaceMetadata(ctx, key, value)
	}
}

// ReplaceMetadata is SetMetadata for a fact that an earlier call may have recorded. An empty value removes it.
func ReplaceMetadata(ctx context.Context, key, value string) {
	t := scopeOf(ctx).trace
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.metadata == nil {
		t.metadata = map[string]string{}
	}
	t.metadata[key] = value
}

// SetTests records test results in the span that is running.
func SetTests(ctx context.Context, tests testresults.Summary) {
	s := scopeOf(ctx)
	s.trace.mu.Lock()
	defer s.trace.mu.Unlock()
	if len(s.path) > 0 {
		s.trace.spans[s.index].Tests = &tests
	}
}

// A Handle updates a span that has begun.
type Handle struct {
	trace *Trace
	index int
}

// Begin starts a span by hand, for work that is not one function call.
func Begin(ctx context.Context, name string) (context.Context, Handle) {
	s := scopeOf(ctx)
	s.path = append(slices.Clone(s.path), name)
	span := Span{Path: s.path, Start: time.Now(), Result: Running}
	s.trace.mu.Lock()
	h := Handle{s.trace, len(s.trace.spans)}
	s.index, s.trace.spans = h.index, append(s.trace.spans, span)
	s.trace.mu.Unlock()
	h.notify(span)
	return context.WithValue(ctx, scopeKey{}, s), h
}

// Record adds a span that has ended already, beneath the one that is running. span.Path is relative to that.
// It does not tell the trace's Watch, which reports changes as they happen.
func Record(ctx context.Context, span Span) {
	s := scopeOf(ctx)
	span.Path = slices.Concat(s.path, span.Path)
	s.trace.mu.Lock()
	defer s.trace.mu.Unlock()
	s.trace.spans = append(s.trace.spans, span)
}

// Progress says how far the span that is running has come.
func Progress(ctx context.Context, detail string) {
	if s := scopeOf(ctx); len(s.path) > 0 {
		Handle{s.trace, s.index}.Waiting(detail)
	}
}

// Waiting says what the span waits for. It reopens a span that had ended.
func (h Handle) Waiting(detail string) { h.set(Running, detail, time.Time{}) }

// End closes the span.
func (h Handle) End(result Result, detail string) { h.set(result, detail, time.Now()) }

// fail ends the span with an error and its causes.
func (h Handle) fail(err error) {
	h.trace.mu.Lock()
	h.trace.spans[h.index].Causes = failure.In(err)
	h.trace.mu.Unlock()
	h.End(Failed, err.Error())
}

func (h Handle) set(result Result, detail string, end time.Time) {
	h.trace.mu.Lock()
	span := &h.trace.spans[h.index]
	changed := span.Result != result || span.Detail != detail
	if changed {
		span.Result, span.Detail, span.End = result, detail, end
	}
	snapshot := *span
	h.trace.mu.Unlock()
	if changed {
		h.notify(snapshot)
	}
}

func (h Handle) notify(span Span) {
	if h.trace.Watch != nil {
		h.trace.Watch(span)
	}
}
