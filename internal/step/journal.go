package step

import (
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

// A Journal collects the spans and facts of one invocation.
type Journal struct {
	// Stdout and Stderr take the output of the programs that steps run.
	Stdout, Stderr io.Writer
	// Watch is told of each change to a span, possibly from several goroutines.
	Watch func(Span)
	// Display, if set, shows a passing state of the span at path.
	Display func(path []string, text string)

	metered sync.Map

	mu    sync.Mutex
	spans []Span
	facts map[string]string
}

// Spans returns the spans so far, in the order that they began.
func (j *Journal) Spans() []Span {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.spans)
}

// Facts returns what was noted so far.
func (j *Journal) Facts() map[string]string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.facts)
}

type scopeKey struct{}

type scope struct {
	journal *Journal
	path    []string
}

// WithJournal returns a context whose steps are written to j.
func WithJournal(ctx context.Context, j *Journal) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope{journal: j})
}

func scopeOf(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(scope); ok {
		return s
	}
	return scope{journal: &Journal{Stdout: os.Stdout, Stderr: os.Stderr, Watch: Log}}
}

// Output returns where a program that a step runs should write.
func Output(ctx context.Context) (stdout, stderr io.Writer) {
	j := scopeOf(ctx).journal
	return j.Stdout, j.Stderr
}

// Note records a fact for metadata.json. An empty value is ignored.
func Note(ctx context.Context, key, value string) {
	j := scopeOf(ctx).journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.facts == nil {
		j.facts = map[string]string{}
	}
	if value != "" {
		j.facts[key] = value
	}
}

// A Handle updates a span that has begun.
type Handle struct {
	journal *Journal
	index   int
}

// Begin starts a span by hand, for work that is not one function call.
func Begin(ctx context.Context, name string) (context.Context, Handle) {
	s := scopeOf(ctx)
	s.path = append(slices.Clone(s.path), name)
	span := Span{Path: s.path, Start: time.Now(), Result: Running}
	s.journal.mu.Lock()
	h := Handle{s.journal, len(s.journal.spans)}
	s.journal.spans = append(s.journal.spans, span)
	s.journal.mu.Unlock()
	h.tell(span)
	return context.WithValue(ctx, scopeKey{}, s), h
}

// Waiting says what the span waits for. It reopens a span that had ended.
func (h Handle) Waiting(detail string) { h.set(Running, detail, time.Time{}) }

// End closes the span.
func (h Handle) End(result Result, detail string) { h.set(result, detail, time.Now()) }

func (h Handle) set(result Result, detail string, end time.Time) {
	h.journal.mu.Lock()
	span := &h.journal.spans[h.index]
	changed := span.Result != result || span.Detail != detail
	if changed {
		span.Result, span.Detail, span.End = result, detail, end
	}
	snapshot := *span
	h.journal.mu.Unlock()
	if changed {
		h.tell(snapshot)
	}
}

func (h Handle) tell(span Span) {
	if h.journal.Watch != nil {
		h.journal.Watch(span)
	}
}
