package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// maxIntervals bounds a call's timeline in a large cluster that flaps. Outages are kept beyond it, since Upgrade adds them up.
const maxIntervals = 10000

// omittedIndex stands for an interval that the timeline has no room for.
const omittedIndex = -1

// A key tells apart the intervals that can be open at once.
type key struct {
	kind               timeline.Kind
	subject, container string
}

func keyOf(i timeline.Interval) key { return key{i.Kind, i.Subject, i.Container} }

// A tracker turns looks at a cluster into intervals.
type tracker struct {
	since     time.Time
	intervals []timeline.Interval
	// open has the index in intervals of all that is wrong now.
	open      map[key]int
	omitted   int
	inUpgrade bool
	// changes grows whenever intervals changes.
	changes int
}

func newTracker(now time.Time) tracker { return tracker{since: now, open: map[key]int{}} }

// observe takes all that is wrong of some kinds, and ends their other intervals. A Start, if set, dates a new interval back.
func (t *tracker) observe(at time.Time, wrong []timeline.Interval, kinds ...timeline.Kind) {
	slices.SortFunc(wrong, func(a, b timeline.Interval) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Container, b.Container), cmp.Compare(a.Kind, b.Kind))
	})
	stillWrong := map[key]bool{}
	for _, i := range wrong {
		stillWrong[keyOf(i)] = true
	}
	maps.DeleteFunc(t.open, func(k key, index int) bool {
		isOver := slices.Contains(kinds, k.kind) && !stillWrong[k]
		if isOver {
			t.end(index, at)
		}
		return isOver
	})
	for _, i := range wrong {
		if _, isOpen := t.open[keyOf(i)]; !isOpen {
			i.Ongoing = true
			t.open[keyOf(i)] = t.add(i, at)
		}
	}
}

// add records an interval that lasts until at, or longer if it is Ongoing. It returns the index.
func (t *tracker) add(i timeline.Interval, at time.Time) int {
	t.changes++
	if len(t.intervals) >= maxIntervals && !IsOutage(i) {
		t.omitted++
		return omittedIndex
	}
	switch {
	case i.Start.IsZero(), i.Start.After(at):
		i.Start = at
	case i.Start.Before(t.since):
		i.Start = t.since
	}
	i.End, i.Upgrade = at, t.inUpgrade
	i.Reason = shortReason(i.Reason)
	t.intervals = append(t.intervals, i)
	if !i.Ongoing {
		klog.Info("timeline: ", i)
		return len(t.intervals) - 1
	}
	text := i.What() + " from " + i.Start.UTC().Format(time.TimeOnly) + " UTC"
	if i.Reason != "" {
		text += ": " + i.Reason
	}
	klog.Info("timeline: ", text)
	return len(t.intervals) - 1
}

func shortReason(text string) string {
	const limit = 300
	letters := []rune(step.OneLine(text))
	if len(letters) > limit {
		return string(letters[:limit]) + "…"
	}
	return string(letters)
}

func (t *tracker) end(index int, at time.Time) {
	if index == omittedIndex {
		return
	}
	t.changes++
	i := &t.intervals[index]
	i.End, i.Ongoing = at, false
	klog.Infof("timeline: it is over: %s (%s)", i.What(), i.When())
}

// ongoing returns the open interval with this key, as of now.
func (t *tracker) ongoing(k key, now time.Time) (timeline.Interval, bool) {
	index, isOpen := t.open[k]
	if !isOpen || index == omittedIndex {
		return timeline.Interval{}, false
	}
	i := t.intervals[index]
	i.End = now
	return i, true
}

// snapshot returns a copy of the intervals, in which the open ones last until now.
func (t *tracker) snapshot(now time.Time) []timeline.Interval {
	intervals := slices.Clone(t.intervals)
	for _, index := range t.open {
		if index != omittedIndex {
			intervals[index].End = now
		}
	}
	for n, i := range intervals {
		intervals[n].Start, intervals[n].End = i.Start.UTC(), i.End.UTC()
	}
	return intervals
}

// IsOutage reports whether an interval counts towards the disruption of an upgrade.
func IsOutage(i timeline.Interval) bool {
	return i.Kind == timeline.APIDown || i.Kind == timeline.StaleName || i.Kind == timeline.NoReplica
}
