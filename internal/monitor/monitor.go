// Package monitor watches a cluster while a run uses it, and keeps its timeline.
package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

const (
	// tick is the time between two looks. A look makes one request, and reads the rest from the watches' caches.
	tick = time.Second
	// savePause bounds the writes while the timeline changes, and idlePause is their pace while it does not.
	savePause, idlePause = 2 * time.Second, 30 * time.Second
	// stopWait lets a fetch of logs save what it has.
	stopWait = 10 * time.Second
)

// A Config says what to watch, and where the results go.
type Config struct {
	REST *rest.Config
	// Detour is that of a kube.API.
	Detour func(context.Context) kubernetes.Interface
	// AllWereReady is set if Up has seen every node ready, so that one which is not at the first look has gone bad since.
	AllWereReady bool
	// Stops is nil if the cloud cannot say why a machine went.
	Stops Stops
	// FetchLogs is called at most MaxFetches times.
	FetchLogs  LogFetcher
	MaxFetches int
	// Earlier is the timeline of the run's earlier calls, and Save stores the whole.
	Earlier timeline.File
	Save    func(context.Context, timeline.File) error
}

// A Monitor is running from Start until Stop.
type Monitor struct {
	config  Config
	api     kube.API
	cancel  context.CancelFunc
	workers sync.WaitGroup
	// looked is closed once the watches have shown the cluster, or the API server has failed to.
	looked     chan struct{}
	noteLooked func()
	// saving keeps an older timeline from overwriting a newer one.
	saving sync.Mutex

	mu          sync.Mutex
	tracker     tracker
	watches     *watches
	deployments deployments
	nodes       nodes
	containers  containers
	// troubled is when a node last went bad. departed are the nodes that left for no known reason, and taken the stops that have a node.
	troubled time.Time
	departed []*node
	taken    map[Stop]bool
	// zones are those in the nodes' provider IDs.
	zones map[string]bool
	// fetchesLeft counts down from Config.MaxFetches, and fetched has the intervals that have had their turn.
	fetchesLeft int
	fetched     map[int]bool
}

// Start begins to watch. The monitor uses the values of ctx, and outlasts it.
func Start(ctx context.Context, config Config) (*Monitor, error) {
	m, err := newMonitor(config, time.Now())
	if err != nil {
		return nil, err
	}
	ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	m.watches.start(ctx)
	m.workers.Go(func() { m.keepLooking(ctx) })
	m.workers.Go(func() { m.keepSaving(ctx) })
	if config.Stops != nil {
		m.workers.Go(func() { m.keepAskingCloud(ctx) })
	}
	return m, nil
}

func newMonitor(config Config, now time.Time) (*Monitor, error) {
	prober, err := kube.Reconnecting(config.REST)
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		config: config, api: kube.API{Client: prober, Detour: config.Detour}, looked: make(chan struct{}),
		tracker:     newTracker(now),
		deployments: deployments{}, nodes: nodes{}, taken: map[Stop]bool{}, zones: map[string]bool{}, fetchesLeft: config.MaxFetches, fetched: map[int]bool{},
	}
	m.noteLooked = sync.OnceFunc(func() { close(m.looked) })
	m.watches, err = newWatches(config.REST)
	return m, err
}

// AwaitBaseline returns once the monitor has seen the cluster as it is, so that it will notice whatever a command does next.
// It waits only briefly.
func (m *Monitor) AwaitBaseline(ctx context.Context) {
	ctx, cancel := poll.Within(ctx, probeLimit)
	defer cancel()
	select {
	case <-m.looked:
	case <-ctx.Done():
	}
}

// Stop ends the watch, saves the timeline, and returns its own intervals.
func (m *Monitor) Stop(ctx context.Context) []timeline.Interval {
	m.mu.Lock()
	isTroubled := len(m.tracker.open) > 0
	m.mu.Unlock()
	if isTroubled {
		_ = poll.Sleep(ctx, tick+tick/5) // One more look shows what has just ended.
	}
	m.cancel()
	ended, end := context.WithCancel(ctx)
	end()
	_ = poll.Detach(ended, stopWait, func(context.Context) error { // A fetch that is left running changes only memory.
		m.workers.Wait()
		return nil
	})
	return m.save(ctx).Intervals[len(m.config.Earlier.Intervals):]
}

func (m *Monitor) save(ctx context.Context) timeline.File {
	m.saving.Lock()
	defer m.saving.Unlock()
	file := m.file(time.Now())
	err := m.config.Save(ctx, file)
	if err != nil {
		klog.Warningf("the timeline is not up to date: %s", step.OneLine(err.Error()))
	}
	return file
}

func (m *Monitor) file(now time.Time) timeline.File {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier := m.config.Earlier
	return timeline.File{
		Format:    timeline.FileFormat,
		Watched:   append(slices.Clone(earlier.Watched), timeline.Period{Start: m.tracker.since.UTC(), End: now.UTC()}),
		Intervals: append(append([]timeline.Interval{}, earlier.Intervals...), m.tracker.snapshot(now)...),
		Omitted:   earlier.Omitted + m.tracker.omitted,
	}
}

// Nodes returns the present watch of the Nodes. After an outage there is a new one, so do not keep it.
func (m *Monitor) Nodes() cache.SharedIndexInformer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.watches.nodes
}

// DuringUpgrade runs change, and returns the intervals that began meanwhile. For those it fetches no logs, and does not ask the cloud.
func (m *Monitor) DuringUpgrade(change func()) []timeline.Interval {
	m.mu.Lock()
	first := len(m.tracker.intervals)
	m.tracker.inUpgrade = true
	m.mu.Unlock()
	change()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tracker.inUpgrade = false
	return m.tracker.snapshot(time.Now())[first:]
}

// AwaitOutage returns the outage once the API server has not answered for limit. Its error is the cause of ctx.
func (m *Monitor) AwaitOutage(ctx context.Context, limit time.Duration) (timeline.Interval, error) {
	for {
		m.mu.Lock()
		outage, isDown := m.tracker.ongoing(key{kind: timeline.APIDown}, time.Now())
		m.mu.Unlock()
		if isDown && outage.Duration() >= limit {
			return outage, nil
		}
		if err := poll.Sleep(ctx, min(tick, limit)); err != nil {
			return timeline.Interval{}, err
		}
	}
}

func (m *Monitor) keepLooking(ctx context.Context) {
	for ctx.Err() == nil {
		start := time.Now()
		answer := probe(ctx, m.api)
		if ctx.Err() != nil {
			return
		}
		m.takeAnswer(ctx, start, answer)
		if answer.route == kube.ByName {
			m.awaitWatches(ctx, tick-time.Since(start))
			m.readWatches(time.Now())
		} else {
			m.noteLooked()
		}
		m.startFetches(ctx, time.Now())
		_ = poll.Sleep(ctx, tick-time.Since(start)) // The loop checks ctx.
	}
}

func (m *Monitor) keepSaving(ctx context.Context) {
	var saved time.Time
	var savedChanges int
	for poll.Sleep(ctx, savePause) == nil {
		m.mu.Lock()
		changes := m.tracker.changes
		m.mu.Unlock()
		if changes != savedChanges || time.Since(saved) >= idlePause {
			m.save(ctx)
			saved, savedChanges = time.Now(), changes
		}
	}
}
