package migrate

import (
	"errors"
	"slices"
)

// A tally counts outcomes. Its size does not depend on the number of objects.
type tally struct {
	result Result
	groups []*group
}

// addDone counts an object that is now stored as it should be, or not at all.
func (t *tally) addDone(rewritten bool) {
	t.result.Objects++
	if rewritten {
		t.result.Rewritten++
	}
}

// addObject counts an object that p kept from being written, and returns its group.
func (t *tally) addObject(r resource, name string, p *problem) *group {
	t.result.Objects++
	if p.kind != skipped {
		t.result.Failed++
	}
	g := t.groupFor(p, r.singular()+" "+name)
	// Resources are migrated one after another, so only the last subject can be this one.
	if n := len(g.subjects); n == 0 || g.subjects[n-1].plural != r.plural() {
		g.subjects = append(g.subjects, subject{singular: r.singular(), plural: r.plural()})
	}
	g.subjects[len(g.subjects)-1].objects++
	return g
}

// addUncounted records a problem, if there is one, with a whole resource or API version, whose objects are unknown.
func (t *tally) addUncounted(name string, p *problem) {
	if p != nil && p.kind != interrupted {
		g := t.groupFor(p, "")
		g.subjects = append(g.subjects, subject{plural: name})
	}
}

func (t *tally) groupFor(p *problem, first string) *group {
	if i := slices.IndexFunc(t.groups, func(g *group) bool { return g.reason == p.reason }); i >= 0 {
		return t.groups[i]
	}
	g := &group{reason: p.reason, first: first, message: p.message}
	t.groups = append(t.groups, g)
	return g
}

// report returns the result, and an error unless nothing failed.
func (t *tally) report() (Result, error) {
	result := t.result
	var errs []error
	for _, g := range t.groups {
		if g.kind == skipped {
			result.Warnings = append(result.Warnings, g.line("left out", g.who))
		} else {
			errs = append(errs, g.err())
		}
	}
	return result, errors.Join(errs...)
}
