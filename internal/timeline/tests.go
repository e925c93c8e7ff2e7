package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// lag is how late the monitor may notice an interval. A test can fail of it before then.
const lag = 2 * time.Second

// afterDisruption is how long after a disruptive test's end its damage may first show.
const afterDisruption = 10 * time.Second

// Overlaps reports whether the test ran during the interval. It is false if the test's report gives no time.
func (i Interval) Overlaps(test testresults.Test) bool {
	return !test.Start.IsZero() && !test.Start.After(i.End) && !test.End().Before(i.Start.Add(-lag))
}

// Explains reports whether the interval is likely to have made the test fail.
func (i Interval) Explains(test testresults.Test) bool {
	_, name, inNamespace := strings.Cut(i.Subject, "/")
	if !inNamespace {
		name = i.Subject
	}
	return i.Overlaps(test) && (!i.Minor || strings.Contains(test.Message, name))
}

// MayComeFrom reports whether one of these disruptive tests may have caused the interval. One without a time may have.
func (i Interval) MayComeFrom(disruptive []testresults.Test) bool {
	return i.Kind != MachineReclaimed && slices.ContainsFunc(disruptive, func(test testresults.Test) bool {
		if test.Start.IsZero() {
			return true
		}
		// A node that fell silent was dated back, to a time at which it may still have been well.
		noticed := i.Start
		if i.Kind == NodeNotReady {
			noticed = noticed.Add(NodeGracePeriod)
		}
		return !test.Start.After(noticed.Add(lag)) && !i.Start.After(test.End().Add(afterDisruption))
	})
}

// NodeGracePeriod is how long Kubernetes lets a kubelet be silent before it marks the node. Before 1.32 it was 40 seconds.
const NodeGracePeriod = 50 * time.Second

// Annotate returns a copy of the summary in which each failed, flaky or interrupted test lists the intervals that it overlapped.
func (f File) Annotate(summary testresults.Summary) testresults.Summary {
	const shown = 5
	intervals := f.Unplanned()
	for _, tests := range []*[]testresults.Test{&summary.Failures, &summary.Flakes, &summary.Running} {
		*tests = slices.Clone(*tests)
		for n, test := range *tests {
			var overlapped []Interval
			for _, i := range intervals {
				if i.Overlaps(test) {
					overlapped = append(overlapped, i)
				}
			}
			texts := make([]string, len(overlapped))
			for k, i := range overlapped[:min(len(overlapped), shown)] {
				texts[k] = i.What() + " (" + i.When() + ")"
			}
			(*tests)[n].During = wording.First(texts, shown)
		}
	}
	return summary
}
