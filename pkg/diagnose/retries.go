package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// maxRetries is enough for two rows of kops' validation table for each node of the largest clusters.
const maxRetries = 10000

type retryKey struct {
	// code is set only for a row of the validation table, where a machine and its node may have one name.
	code, subject string
}

// A retry is the last failure of one subject. Its moment and since are those of the first.
type retry struct {
	events.Event
	moment
	since time.Time
	round int
	seen  recurrence
}

// retries are the failures that programs said they would try again.
type retries struct {
	open  map[events.Shape]map[retryKey]*retry
	count int
	// rounds counts each shape's rounds.
	rounds map[events.Shape]int
	full   bool
}

func keyOf(e events.Event) retryKey {
	if e.Shape == events.Validation {
		return retryKey{e.Code, e.Subject}
	}
	return retryKey{subject: e.Subject}
}

func (all *retries) add(e events.Event, at moment) {
	r := all.open[e.Shape][keyOf(e)]
	if r == nil {
		if all.count >= maxRetries {
			all.full = true
			return
		}
		e.Subject = strings.Clone(e.Subject)
		r = &retry{moment: at, since: e.Time}
		if all.open[e.Shape] == nil {
			all.open[e.Shape] = map[retryKey]*retry{}
		}
		all.open[e.Shape][keyOf(e)] = r
		all.count++
	}
	if !r.saysMoreThan(e) {
		r.Event = bounded(e)
	}
	r.Time, r.round = e.Time, all.rounds[e.Shape]
	r.seen.see(point{at.order, e.Stamp})
}

// saysMoreThan reports whether r explains more than the later event e. That is so if e repeats r with less of its
// message, as the last line of a log that was cut does, or "All downloads failed". It is also so if kops refuses to
// change a resource that r's failed call left half made.
func (r *retry) saysMoreThan(e events.Event) bool {
	if e.Shape == events.Task && (strings.Contains(e.Message, "Field cannot be changed") || strings.Contains(e.Message, "field is immutable")) {
		return r.Cause().Status != ""
	}
	return len(e.Message) < len(r.Message) && len(e.More) == 0 && strings.HasPrefix(r.Message, e.Message)
}

// bounded copies an event's text, so that thousands of retries do not each keep a long line in memory.
func bounded(e events.Event) events.Event {
	clip := func(text string) string { return strings.Clone(text[:min(len(text), 2000)]) }
	if len(e.Line.Text) > 2000 {
		e.Line.Text = quote(e.Line.Text, strings.Index(e.Line.Text, e.Subject))
	}
	e.Program = clip(e.Program)
	e.Subject = clip(e.Subject)
	e.Code = clip(e.Code)
	e.Message = clip(e.Message)
	e.Line.Text = clip(e.Line.Text)
	for i := range e.More {
		e.More[i].Text = clip(e.More[i].Text)
	}
	return e
}

// takeOf removes the retries of a shape that match, and returns them in the order in which they began.
func (all *retries) takeOf(shape events.Shape, matches func(*retry) bool) (taken []*retry) {
	for key, r := range all.open[shape] {
		if matches(r) {
			taken = append(taken, r)
			delete(all.open[shape], key)
		}
	}
	all.count -= len(taken)
	return inOrder(taken)
}

// take is takeOf for every shape.
func (all *retries) take(matches func(*retry) bool) (taken []*retry) {
	for shape := range all.open {
		taken = append(taken, all.takeOf(shape, matches)...)
	}
	return inOrder(taken)
}

func (all *retries) takeAll() []*retry { return all.take(func(*retry) bool { return true }) }

func inOrder(all []*retry) []*retry {
	slices.SortFunc(all, func(a, b *retry) int { return cmp.Compare(a.order, b.order) })
	return all
}

// passed takes the retry of e's subject, or every retry of its shape.
func (all *retries) passed(e events.Event) []*retry {
	if e.Subject == "" {
		return all.takeOf(e.Shape, func(*retry) bool { return true })
	}
	r := all.open[e.Shape][keyOf(e)]
	if r == nil {
		return nil
	}
	delete(all.open[e.Shape], keyOf(e))
	all.count--
	return []*retry{r}
}

// nextRound takes the retries that the round just ended did not repeat.
func (all *retries) nextRound(shape events.Shape) []*retry {
	all.rounds[shape]++
	return all.takeOf(shape, func(r *retry) bool { return r.round < all.rounds[shape]-1 })
}

// outdated takes, at the end of a log, the retries that the last round did not repeat. A last round with no failure
// may have been cut off, and so proves nothing.
func (all *retries) outdated() (taken []*retry) {
	for shape, last := range all.rounds {
		if slices.ContainsFunc(slices.Collect(maps.Values(all.open[shape])), func(r *retry) bool { return r.round == last }) {
			taken = append(taken, all.takeOf(shape, func(r *retry) bool { return r.round < last })...)
		}
	}
	return inOrder(taken)
}
