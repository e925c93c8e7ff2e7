package monitor

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// watches are the caches of the Nodes and of the system's pods.
type watches struct {
	nodes, pods cache.SharedIndexInformer
	// stop is nil until they have started.
	stop context.CancelFunc
	// failedProbes counts those since the last answer.
	failedProbes int
}

func newWatches(config *rest.Config) (*watches, error) {
	client, err := kube.Fresh(config)
	if err != nil {
		return nil, err
	}
	pods := kube.NewWatch(client.CoreV1().Pods(metav1.NamespaceSystem), &corev1.Pod{}, slimPod)
	return &watches{nodes: kube.NewNodeWatch(client), pods: pods}, nil
}

func (w *watches) start(ctx context.Context) {
	ctx, w.stop = context.WithCancel(ctx)
	kube.RunWatch(ctx, w.nodes)
	kube.RunWatch(ctx, w.pods)
}

func (w *watches) haveSynced() bool { return w.nodes.HasSynced() && w.pods.HasSynced() }

// renewWatches drops the watches in an outage, and starts new ones after it. The old ones would show the past for up to a
// minute, while they back off or wait on a dead connection. One failed probe is not worth a new listing.
func (m *Monitor) renewWatches(ctx context.Context, answers bool) {
	w := m.watches
	switch {
	case answers && w.stop == nil:
		w.start(ctx)
	case answers:
		w.failedProbes = 0
	case w.stop != nil && w.failedProbes > 0:
		next, err := newWatches(m.config.REST)
		if err == nil { // Otherwise a file of the credentials is gone, and the old watches have to do.
			w.stop()
			m.watches = next
		}
	case w.stop != nil:
		w.failedProbes++
	}
}

// awaitWatches gives new watches a moment to fill. Only the goroutine that renews them may call it.
func (m *Monitor) awaitWatches(ctx context.Context, limit time.Duration) {
	ctx, cancel := poll.Within(ctx, limit)
	defer cancel()
	for !m.watches.haveSynced() && ctx.Err() == nil {
		_ = poll.Sleep(ctx, 5*time.Millisecond) // The loop checks ctx.
	}
}

func (m *Monitor) readWatches(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.watches.haveSynced() {
		return
	}
	m.takeNodes(at, cached[*corev1.Node](m.watches.nodes))
	m.tracker.observe(at, m.containers.restarting(cached[*pod](m.watches.pods), m.nodes), timeline.Restart)
	m.noteLooked()
}

func cached[T any](informer cache.SharedIndexInformer) []T {
	stored := informer.GetStore().List()
	objects := make([]T, 0, len(stored))
	for _, object := range stored {
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects
}
