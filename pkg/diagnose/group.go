package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// Memory stays bounded whatever the log holds.
const (
	maxGroups = 200
	maxItems  = 2000
	// maxRepeats is how many occurrences are kept as evidence, and maxEvidence how many lines in all.
	maxRepeats  = 3
	maxEvidence = 14
)

type groupKey struct {
	rule         *rule
	key, variant string
}

// A group is all the matches that make one finding.
type group struct {
	groupKey
	// moment and rank are those of the first match of the best rank.
	moment
	rank    rank
	program string

	blame               Blame
	says, next          string
	items, names, about map[string]bool
	evidence            []string
	sources             []Source
	repeats             int
	first, last         time.Time
	seen                recurrence
	// retried is whether a program said that it would try again, and gaveUp whether one ended at it.
	retried, gaveUp bool
	// stands is whether it persists to the end of the log.
	stands bool
	// conclusion is set for a finding that the log itself reports.
	conclusion *Finding
}

// groups are findings by their key.
type groups struct {
	byKey map[groupKey]*group
	// full is whether a finding was dropped.
	full bool
}

// add merges a match into its group. If there are too many groups, a new one replaces one of a worse rank.
func (all *groups) add(m match, e events.Event, at moment) *group {
	key, rank := groupKey{m.rule, m.key, m.variant}, rankOf(m.rule, e, at)
	g := all.byKey[key]
	if g == nil {
		if len(all.byKey) >= maxGroups && !all.makeRoom(rank) {
			return nil
		}
		g = &group{
			groupKey: groupKey{m.rule, strings.Clone(m.key), strings.Clone(m.variant)}, moment: at, rank: rank, program: strings.Clone(e.Program),
			items: map[string]bool{}, names: map[string]bool{}, about: map[string]bool{}, first: e.Time,
		}
		all.put(g)
	}
	if rank < g.rank {
		g.moment, g.rank, g.says, g.evidence, g.sources, g.repeats = at, rank, "", nil, nil, 0
	}
	if g.says == "" {
		g.says = shorten(m.says)
	}
	if e.Outcome != events.Retrying {
		g.seen.see(point{at.order, e.Stamp})
	}
	g.gaveUp = g.gaveUp || e.Outcome == events.Failed
	g.retried = g.retried || e.Outcome == events.Retrying
	g.blame = cmp.Or(g.blame, m.blame)
	g.next = cmp.Or(g.next, m.next, adviseOnPath(m.rule, e.Line.Text))
	g.last = e.Time
	collect(g.items, m.item)
	collect(g.names, m.name)
	collect(g.about, m.about)
	return g
}

func (all *groups) put(g *group) {
	if all.byKey == nil {
		all.byKey = map[groupKey]*group{}
	}
	all.byKey[g.groupKey] = g
}

func (all *groups) makeRoom(rank rank) bool {
	var worst *group
	for _, g := range all.byKey {
		// Among errors that were only logged, the one that has been quiet for longest matters least.
		isWorse := g.rank > rank || g.rank == rank && rank == passing
		if isWorse && (worst == nil || cmp.Or(cmp.Compare(g.rank, worst.rank), cmp.Compare(worst.seen.last.order, g.seen.last.order)) > 0) {
			worst = g
		}
	}
	if worst != nil {
		rank = worst.rank
		delete(all.byKey, worst.groupKey)
	}
	all.full = all.full || rank < passing
	return worst != nil
}

func (all *groups) sorted(compare func(a, b *group) int) []*group {
	return slices.SortedFunc(maps.Values(all.byKey), func(a, b *group) int {
		return cmp.Or(compare(a, b), strings.Compare(a.key, b.key), strings.Compare(a.variant, b.variant))
	})
}

// collect takes one value more than the limit, which shows that the set was cut.
func collect(set map[string]bool, value string) {
	if value != "" && len(set) <= maxItems && !set[value] {
		set[quote(value, 0)] = true
	}
}

// addEvidence keeps the matching line, and the lines that continue it.
func (g *group) addEvidence(m match, e events.Event, file string) {
	if g.repeats >= maxRepeats || e.Line.Text == "" {
		return
	}
	lines := append([]events.Line{e.Line}, e.More...)[m.line:]
	first := quote(lines[0].Text, m.at)
	if slices.ContainsFunc(g.evidence, func(old string) bool { return withoutTime(old) == withoutTime(first) }) {
		return
	}
	g.repeats++
	if m.line > 0 {
		lines = lines[:1]
	}
	g.addLine(first, Source{file, lines[0].Number})
	for _, line := range lines[1:] {
		g.addLine(quote(line.Text, 0), Source{file, line.Number})
	}
}

func (g *group) addLine(text string, source Source) {
	if len(g.evidence) < maxEvidence && strings.Trim(text, "-") != "" {
		g.evidence = append(g.evidence, text)
		g.sources = append(g.sources, source)
	}
}

func (g *group) finding() Finding {
	if g.conclusion != nil {
		return *g.conclusion
	}
	sorted := func(set map[string]bool) []string { return slices.Sorted(maps.Keys(set))[:min(len(set), maxItems)] }
	w := words{key: quote(g.key, 0), says: g.says, items: sorted(g.items), names: sorted(g.names), about: sorted(g.about)}
	f := Finding{
		Rule: g.rule.id, Blame: cmp.Or(g.blame, g.rule.blame), Summary: w.fill(g.rule.summary), Next: cmp.Or(g.next, w.fill(g.rule.next)),
		Evidence: append([]string{}, g.evidence...), Sources: slices.Clone(g.sources), Subjects: w.items, MoreSubjects: len(g.items) > maxItems,
	}
	if len(w.items) == 0 && strings.Contains(g.rule.summary, "{about}") {
		f.Subjects, f.MoreSubjects = w.about, len(g.about) > maxItems
	}
	if !g.first.IsZero() {
		f.Seconds = max(0, int(g.last.Sub(g.first).Seconds()))
	}
	if slices.Contains([]*rule{unknownFailure, unknownError, taskFailing, terraformFailed, buildFailed, validationFailed}, g.rule) {
		f = advise(f, g.says)
		f.Next = cmp.Or(g.next, f.Next)
	}
	return f
}
