package diagnose

import (
	"maps"
	"slices"
	"time"
)

// A group is all the matches of one rule and key since it was last cleared.
type matchGroup struct {
	rule         int
	key          string
	items, names map[string]bool
	evidence     []string
	first, last  time.Time
	cleared      bool
}

func (s *scanner) clear(passed phase) {
	for _, f := range s.groups {
		f.cleared = f.cleared || rules[f.rule].clears&passed != 0
	}
	if passed&(booting|inTests) != 0 {
		s.firstError = ""
	}
}

func (s *scanner) add(m match) *matchGroup {
	i := slices.IndexFunc(s.groups, func(f *matchGroup) bool { return f.rule == m.rule && f.key == m.key })
	if i < 0 {
		if len(s.groups) >= maxGroups {
			return nil
		}
		i, s.groups = len(s.groups), append(s.groups, &matchGroup{rule: m.rule, key: m.key, first: s.now, cleared: true})
	}
	f := s.groups[i]
	if f.cleared {
		*f = matchGroup{rule: f.rule, key: f.key, first: f.first, items: map[string]bool{}, names: map[string]bool{}}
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
	slices.SortStableFunc(s.groups, func(a, b *matchGroup) int { return a.rule - b.rule })
	for _, f := range s.groups {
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
