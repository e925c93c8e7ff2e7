package diagnose

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/parse/logs"
)

// Memory stays bounded whatever the log holds.
const (
	maxGroups   = 200
	maxItems    = 2000
	maxEvidence = 3
	maxMemo     = 2048
	// maxFollowing is how many indented lines after a match are kept as its evidence.
	maxFollowing = 14
)

type scanner struct {
	groups []*matchGroup
	// firstError is the first error that nothing has cleared, for when no rule fits.
	firstError string
	now        time.Time
	// memo holds the outcome of recent statements: logs that are large are repetitive.
	memo map[string]outcome
	// following is the match group that indented lines are evidence of, and indent that of the matching line.
	following *matchGroup
	indent    int
}

type outcome struct {
	matches []match
	at      int
	passed  phase
	isError bool
}

// Log diagnoses a plain or gzipped log, of this deployer or any other program. It streams.
// If reading fails, it returns what it found until then with the error.
func Log(ctx context.Context, r io.Reader) (Diagnosis, error) {
	s := &scanner{}
	if err := logs.EachLine(ctx, r, s.line); err != nil {
		return s.diagnosis(), fmt.Errorf("reading the log: %w", err)
	}
	return s.diagnosis(), nil
}

func (s *scanner) text(text string) {
	for line := range strings.Lines(text) {
		s.line([]byte(strings.TrimRight(line, "\r\n")))
	}
	s.following = nil
}

func (s *scanner) line(raw []byte) {
	raw = logs.Plain(raw)
	if s.following == nil && !hints.anyIn(raw) && (s.firstError != "" || !errorHints.anyIn(raw)) {
		return
	}
	for _, statement := range logs.Statements(string(raw)) {
		s.statement(statement)
	}
}

func (s *scanner) statement(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	body := text
	if at, length, ok := logs.KlogHeader(text); ok {
		s.now, body = at, text[:1]+text[length:]
	}
	o := s.classify(body)
	if o.passed != 0 {
		s.clear(o.passed)
	}
	if o.isError && s.firstError == "" {
		s.firstError = quote(text, 0)
	}
	indent := len(text) - len(strings.TrimLeft(text, " \t"))
	if len(o.matches) == 0 {
		if s.following != nil && indent > s.indent && len(s.following.evidence) < maxFollowing {
			s.following.evidence = append(s.following.evidence, quote(text, 0))
		} else {
			s.following = nil
		}
		return
	}
	s.following = nil
	for _, m := range o.matches {
		if f := s.add(m); f != nil && len(f.evidence) < maxEvidence {
			if line := quote(text, o.at); !slices.ContainsFunc(f.evidence, func(old string) bool { return sameStatement(old, line) }) {
				f.evidence, s.following, s.indent = append(f.evidence, line), f, indent
			}
		}
	}
}

var (
	realError  = regexp.MustCompile(`^F |^E |(?:^|[\s"])(?:Error|ERROR|error|[Ff]atal|panic): |^\s*(?:--- )?FAIL\b|\[FAILED\]`)
	bareStatus = regexp.MustCompile(`^\W*(?:Error: )?exit status \d+\s*$`)
)

func (s *scanner) classify(text string) outcome {
	if o, ok := s.memo[text]; ok {
		return o
	}
	o := outcome{isError: realError.MatchString(text) && !bareStatus.MatchString(text)}
	for i, r := range rules {
		for _, pattern := range r.patterns {
			if at := strings.Index(text, pattern.hint); at >= 0 {
				if found := pattern.matches(i, text); len(found) > 0 {
					o.matches, o.at = append(o.matches, found...), at
				}
			}
		}
	}
	for _, p := range passes {
		if strings.Contains(text, p.hint) && p.re.MatchString(text) {
			o.passed |= p.phase
		}
	}
	// Where lines have run together, a pass may come after what it clears.
	if o.passed&booting != 0 {
		o.matches = slices.DeleteFunc(o.matches, func(m match) bool { return rules[m.rule].clears&o.passed != 0 })
	}
	if s.memo == nil || len(s.memo) >= maxMemo {
		s.memo = map[string]outcome{}
	}
	if len(text) <= 4<<10 {
		s.memo[strings.Clone(text)] = o
	}
	return o
}
