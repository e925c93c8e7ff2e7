package diagnose

import (
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Memory stays bounded whatever the log holds.
const (
	maxFolds    = 200
	maxItems    = 2000
	maxEvidence = 3
	maxMemo     = 2048
	// maxFollowing is how many indented lines after a sign are kept as its evidence.
	maxFollowing = 14
)

// A fold is all the matches of one rule and key since it was last cleared.
type fold struct {
	rule         int
	key          string
	items, names map[string]bool
	evidence     []string
	first, last  time.Time
	cleared      bool
}

type scanner struct {
	folds []*fold
	// firstError is the first error that nothing has cleared, for when no rule fits.
	firstError string
	now        time.Time
	// memo holds the outcome of recent statements: logs that are large are repetitive.
	memo map[string]outcome
	// following is the fold that indented lines are evidence of, and indent that of its sign.
	following *fold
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
	if err := eachLine(ctx, r, s.line); err != nil {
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
	raw = withoutColour(raw)
	if s.following == nil && !hints.anyIn(raw) && (s.firstError != "" || !errorHints.anyIn(raw)) {
		return
	}
	for _, statement := range statements(string(raw)) {
		s.statement(statement)
	}
}

func (s *scanner) statement(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	body := text
	if at, length, ok := klogHeader(text); ok {
		s.now, body = at, text[:1]+text[length:]
	}
	o := s.judge(body)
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

const klogTime = "0102 15:04:05"

// klogHeader reads the "I1117 06:27:41.743150" that starts text.
func klogHeader(text string) (at time.Time, length int, ok bool) {
	if length = 1 + len(klogTime); len(text) <= length || !strings.ContainsRune("IWEF", rune(text[0])) || text[length] != '.' {
		return at, 0, false
	}
	at, err := time.Parse(klogTime, text[1:length])
	return at, len(text) - len(strings.TrimLeft(text[length:], ".0123456789")), err == nil
}

func sameStatement(a, b string) bool {
	_, i, _ := klogHeader(a)
	_, j, _ := klogHeader(b)
	return a[i:] == b[j:]
}

var (
	realError  = regexp.MustCompile(`^F |^E |(?:^|[\s"])(?:Error|ERROR|error|[Ff]atal|panic): |^\s*(?:--- )?FAIL\b|\[FAILED\]`)
	bareStatus = regexp.MustCompile(`^\W*(?:Error: )?exit status \d+\s*$`)
)

func (s *scanner) judge(text string) outcome {
	if o, ok := s.memo[text]; ok {
		return o
	}
	o := outcome{isError: realError.MatchString(text) && !bareStatus.MatchString(text)}
	for i, r := range rules {
		for _, sign := range r.signs {
			if at := strings.Index(text, sign.hint); at >= 0 {
				if found := sign.matches(i, text); len(found) > 0 {
					o.matches, o.at = append(o.matches, found...), at
				}
			}
		}
	}
	for _, p := range passes {
		if strings.Contains(text, p.hint) && p.pattern.MatchString(text) {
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

func (s *scanner) clear(passed phase) {
	for _, f := range s.folds {
		f.cleared = f.cleared || rules[f.rule].clears&passed != 0
	}
	if passed&(booting|inTests) != 0 {
		s.firstError = ""
	}
}

func (s *scanner) add(m match) *fold {
	i := slices.IndexFunc(s.folds, func(f *fold) bool { return f.rule == m.rule && f.key == m.key })
	if i < 0 {
		if len(s.folds) >= maxFolds {
			return nil
		}
		i, s.folds = len(s.folds), append(s.folds, &fold{rule: m.rule, key: m.key, first: s.now, cleared: true})
	}
	f := s.folds[i]
	if f.cleared {
		*f = fold{rule: f.rule, key: f.key, first: f.first, items: map[string]bool{}, names: map[string]bool{}}
	}
	f.last = s.now
	collect(f.items, m.item)
	collect(f.names, m.name)
	return f
}

func collect(set map[string]bool, value string) {
	if value != "" && len(set) < maxItems && !set[value] {
		set[quote(value, 0)] = true
	}
}

func (s *scanner) diagnosis() Diagnosis {
	d := Diagnosis{Findings: []Finding{}}
	slices.SortStableFunc(s.folds, func(a, b *fold) int { return a.rule - b.rule })
	for _, f := range s.folds {
		r, items := rules[f.rule], slices.Sorted(maps.Keys(f.items))
		finding := Finding{
			Rule: r.id, Blame: r.blame, Next: r.next, Evidence: f.evidence, Subjects: items,
			Summary: r.describe(quote(f.key, 0), items, slices.Collect(maps.Keys(f.names))),
		}
		if !f.first.IsZero() {
			finding.Seconds = max(0, int(f.last.Sub(f.first).Seconds()))
		}
		if f.cleared {
			finding.Next = ""
			d.Cleared = append(d.Cleared, finding)
		} else {
			d.Findings = append(d.Findings, finding)
		}
	}
	if len(d.Findings) == 0 && s.firstError != "" {
		d.Findings = append(d.Findings, unexplained(s.firstError))
	}
	return d
}

func unexplained(firstError string) Finding {
	return Finding{Rule: "unknown", Blame: Unknown, Summary: "No rule explains this failure. The first error is: " + firstError, Evidence: []string{}}
}
