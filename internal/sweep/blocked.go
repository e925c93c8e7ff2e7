package sweep

import "slices"

// maxBlockedRounds is how often a sweep tries again, with no progress, when a kept resource explains all that is
// left. It allows about 15 seconds for the cloud to notice the other deletions.
const maxBlockedRounds = 6

// keptBefore returns a resource that is also someone else's, and that would have to go before or with those of a kind.
func (s *session) keptBefore(kind string) (Resource, bool) {
	for _, l := range s.lists {
		i := slices.IndexFunc(l.resources, func(r Resource) bool { return r.Problem != "" && (!r.Unrelated || r.Blocks) })
		if i >= 0 && s.follows(kind, l.kind.Name) {
			return l.resources[i], true
		}
	}
	return Resource{}, false
}

// follows reports whether kind is the earlier one, or waits for it directly or through others.
func (s *session) follows(kind, earlier string) bool {
	if kind == earlier {
		return true
	}
	i := slices.IndexFunc(s.kinds, func(k Kind) bool { return k.Name == kind })
	return slices.ContainsFunc(s.kinds[i].After, func(before string) bool { return s.follows(before, earlier) })
}

// areBlockedByKept reports whether something is in use, and a kept resource may hold each one of owned.
func (w *sweeper) areBlockedByKept(owned []Resource) bool {
	inUse := false
	for _, r := range owned {
		_, blocked := w.keptBefore(r.Kind)
		if !blocked {
			return false
		}
		class, _ := w.lastFailure(r)
		inUse = inUse || class == InUse
	}
	return inUse
}

// explainFailure says why the latest attempt to delete r failed, and which kept resource may be the cause.
func (w *sweeper) explainFailure(r Resource) string {
	problem := w.failures[r.String()].Error()
	class, _ := w.lastFailure(r)
	kept, blocked := w.keptBefore(r.Kind)
	if class == InUse && blocked {
		return problem + "; the kept " + kept.Kind + " " + kept.ID + " may hold it"
	}
	return problem
}
