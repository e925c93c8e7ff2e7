package monitor

import (
	"context"
	"path"
	"slices"
	"strconv"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// longOutage is how long the API server must be down for the control plane's logs to be worth fetching.
const longOutage = 3 * time.Second

// A LogFetcher saves a machine's logs beneath dir, among the artifacts. It returns their folder, even with an error, or "".
// An empty machine means one of the control plane.
type LogFetcher func(ctx context.Context, machine, dir string) (folder string, err error)

// startFetches fetches the logs of each machine that has just gone bad, since it may be gone before the dump.
func (m *Monitor) startFetches(ctx context.Context, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var open []int
	for _, index := range m.tracker.open {
		if index != omittedIndex && !m.fetched[index] {
			open = append(open, index)
		}
	}
	slices.Sort(open)
	for _, index := range open {
		i := m.tracker.intervals[index]
		n := m.nodes[i.Subject]
		isLongOutage := i.Kind == timeline.APIDown && now.Sub(i.Start) >= longOutage
		if m.fetchesLeft == 0 || i.Upgrade || n == nil && !isLongOutage {
			continue
		}
		var machine string
		if !isLongOutage {
			machine = n.machine
		}
		m.fetched[index] = true
		m.fetchesLeft--
		m.workers.Go(func() { m.fetch(ctx, index, machine) })
	}
}

func (m *Monitor) fetch(ctx context.Context, index int, machine string) {
	number := len(m.config.Earlier.Intervals) + index + 1
	folder, err := m.config.FetchLogs(ctx, machine, path.Join(timeline.LogsDir, strconv.Itoa(number)))
	m.mu.Lock()
	defer m.mu.Unlock()
	i := &m.tracker.intervals[index]
	i.Logs = folder
	m.tracker.changes++
	if err != nil {
		klog.Warningf("timeline: logs are missing from when %s: %s", i.What(), step.OneLine(err.Error()))
	}
}
