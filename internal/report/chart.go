package report

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

const (
	// rowsPerGroup bounds the rows of one kind of interval or test. The rest share the last.
	rowsPerGroup = 8
	// marksPerRow is about as many as the eye can tell apart.
	marksPerRow = 200
	mostTicks   = 8
	// listedIntervals bounds the list beneath the chart.
	listedIntervals = 100
)

// A chart draws the timeline, and the tests that failed or flaked, on one time axis.
type chart struct {
	// Watched is for how long, and is zero if no call has watched.
	Watched time.Duration
	Ticks   []tick
	Groups  []chartGroup
	// List has the intervals as text, and More counts those that it leaves out.
	List []listedInterval
	More int
}

type tick struct{ Left, Label string }

type chartGroup struct {
	Title, Class string
	Rows         []chartRow
}

type chartRow struct {
	Name  string
	Marks []mark
}

// A mark is one bar. Left and Width are percentages.
type mark struct {
	Left, Width, Title string
	// Planned is set for a part of an upgrade.
	Planned bool
}

type listedInterval struct {
	Text string
	Logs *link
}

// An axis maps a time to a place in the chart.
type axis struct{ start, end time.Time }

func (a axis) percent(at time.Time) float64 {
	return min(max(100*float64(at.Sub(a.start))/float64(a.end.Sub(a.start)), 0), 100)
}

// ticks are at round times, in UTC like the log's.
func (a axis) ticks() []tick {
	pace := 24 * time.Hour
	for _, shorter := range []time.Duration{
		6 * time.Hour, 2 * time.Hour, time.Hour, 30 * time.Minute, 15 * time.Minute, 10 * time.Minute, 5 * time.Minute, 2 * time.Minute, time.Minute,
		30 * time.Second, 10 * time.Second, 5 * time.Second, 2 * time.Second, time.Second,
	} {
		if a.end.Sub(a.start)/shorter < mostTicks {
			pace = shorter
		}
	}
	layout := "15:04"
	if pace < time.Minute {
		layout = time.TimeOnly
	}
	var ticks []tick
	for at := a.start.Truncate(pace).Add(pace); at.Before(a.end) && len(ticks) < mostTicks; at = at.Add(pace) {
		ticks = append(ticks, tick{fmt.Sprintf("%.2f", a.percent(at)), at.UTC().Format(layout)})
	}
	return ticks
}

// An item is an interval or a test, with the name of its row.
type item struct {
	row, title string
	start, end time.Time
	planned    bool
}

// group gives the first names a row each.
func (a axis) group(title, class string, items []item) chartGroup {
	var names []string
	rows := map[string]int{}
	for _, it := range items {
		if _, isKnown := rows[it.row]; !isKnown {
			rows[it.row] = min(len(names), rowsPerGroup-1)
			names = append(names, it.row)
		}
	}
	if len(names) > rowsPerGroup {
		names = append(names[:rowsPerGroup-1], fmt.Sprintf("and %d more", len(names)-rowsPerGroup+1))
	}
	byRow := make([][]item, len(names))
	for _, it := range items {
		byRow[rows[it.row]] = append(byRow[rows[it.row]], it)
	}
	g := chartGroup{Title: title, Class: class}
	for i, name := range names {
		g.Rows = append(g.Rows, chartRow{name, a.marks(byRow[i])})
	}
	return g
}

// marks draws items, which are in the order of their starts. Of too many, it joins those that would touch.
func (a axis) marks(items []item) []mark {
	if len(items) > marksPerRow {
		items = joinNear(items, a.end.Sub(a.start)/marksPerRow)
	}
	var marks []mark
	for _, it := range items {
		left := a.percent(it.start)
		marks = append(marks, mark{fmt.Sprintf("%.2f", left), fmt.Sprintf("%.2f", a.percent(it.end)-left), it.title, it.planned})
	}
	return marks
}

func joinNear(items []item, gap time.Duration) []item {
	joined := []item{items[0]}
	for _, it := range items[1:] {
		last := &joined[len(joined)-1]
		if it.start.After(last.end.Add(gap)) {
			joined = append(joined, it)
			continue
		}
		last.title, last.planned = "several", last.planned && it.planned
		if it.end.After(last.end) {
			last.end = it.end
		}
	}
	return joined
}

var kindTitles = map[timeline.Kind]string{
	timeline.MachineReclaimed: "Reclaimed by the cloud", timeline.MachineStopped: "Machine stopped",
	timeline.APIDown: "No answer", timeline.StaleName: "Cached DNS answer",
	timeline.NodeNotReady: "Node not ready", timeline.NodePressure: "Node under pressure", timeline.NodeLeft: "Node left",
	timeline.Restart: "Container restarting", timeline.NoReplica: "No ready replica",
}

func (r *Report) chart(file timeline.File, calls []step.Span) chart {
	var c chart
	for _, period := range file.Watched {
		c.Watched += step.Round(max(period.End.Sub(period.Start), 100*time.Millisecond))
	}
	if c.Watched == 0 || len(file.Intervals) == 0 {
		return c
	}
	a := axis{file.Watched[0].Start, file.Watched[len(file.Watched)-1].End.Add(time.Millisecond)}
	c.Ticks = a.ticks()
	intervals := timeline.ByStart(slices.Clone(file.Intervals))
	for _, kind := range timeline.Kinds {
		c.addGroup(a, kindTitles[kind], "trouble", intervalItems(intervals, kind))
	}
	var failed, flaked, interrupted, disruptive []testresults.Test
	for _, call := range calls {
		failed = append(failed, call.Tests.Failures...)
		flaked = append(flaked, call.Tests.Flakes...)
		interrupted = append(interrupted, call.Tests.Running...)
		disruptive = append(disruptive, call.Tests.Disruptive...)
	}
	c.addGroup(a, "Failed tests", "failed", testItems(failed))
	c.addGroup(a, "Flaky tests", "warned", testItems(flaked))
	c.addGroup(a, "Interrupted tests", "stopped", testItems(interrupted))
	c.addGroup(a, "Disruptive tests", "running", testItems(disruptive))
	for _, i := range intervals[:min(len(intervals), listedIntervals)] {
		c.List = append(c.List, listedInterval{i.String(), r.firstLog(i.Logs)})
	}
	c.More = len(intervals) - len(c.List) + file.Omitted
	return c
}

func (c *chart) addGroup(a axis, title, class string, items []item) {
	if len(items) > 0 {
		c.Groups = append(c.Groups, a.group(title, class, items))
	}
}

func intervalItems(intervals []timeline.Interval, kind timeline.Kind) []item {
	var items []item
	for _, i := range intervals {
		if i.Kind == kind {
			row := cmp.Or(strings.TrimPrefix(i.Subject, "kube-system/"), "API server")
			items = append(items, item{row, i.String(), i.Start, i.End, i.Upgrade})
		}
	}
	return items
}

func testItems(tests []testresults.Test) []item {
	var items []item
	for _, test := range tests {
		if !test.Start.IsZero() {
			items = append(items, item{row: test.Name, title: test.Timed(), start: test.Start, end: test.End()})
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.start.Compare(b.start) })
	return items
}

// firstLog links to a file in a machine's folder, since a bucket cannot list a folder. It returns nil if there is none.
func (r *Report) firstLog(folder string) *link {
	for _, file := range []string{"journal.log", artifacts.ConsoleLog} {
		name := path.Join(folder, file)
		if _, err := fs.Stat(os.DirFS(r.dir), name); err == nil && folder != "" {
			return new(linkTo(name))
		}
	}
	return nil
}
