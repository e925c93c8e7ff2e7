package monitor

import (
	"context"
	"errors"
	"net/url"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

const probeLimit = 5 * time.Second

// An answer is the result of one probe.
type answer struct {
	route       kube.Route
	err         error
	deployments []appsv1.Deployment
}

// probe lists the system's Deployments. That goes through to etcd, as /readyz does, and still works while a server shuts down.
func probe(ctx context.Context, api kube.API) answer {
	list := &appsv1.DeploymentList{}
	route, err := api.Try(ctx, probeLimit, func(ctx context.Context, client kubernetes.Interface) error {
		return client.AppsV1().RESTClient().Get().Namespace(metav1.NamespaceSystem).Resource("deployments").MaxRetries(0).Do(ctx).Into(list)
	})
	return answer{route, err, list.Items}
}

// isRefusal reports whether the server is there, and does not take this client, as after a script has rotated the keys.
func (a answer) isRefusal() bool {
	return a.route == kube.NotAtAll && (kube.IsRefused(a.err) || apierrors.IsForbidden(a.err))
}

// deployments has those that have had a ready replica. One that is starting for the first time is no outage.
type deployments map[string]bool

// takeAnswer leaves all else as it was last seen while the API server does not answer.
func (m *Monitor) takeAnswer(ctx context.Context, at time.Time, a answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var outages []timeline.Interval
	switch {
	case a.route == kube.ByDetour:
		outages = []timeline.Interval{{Kind: timeline.StaleName}}
	case a.route == kube.NotAtAll && !a.isRefusal():
		outages = []timeline.Interval{{Kind: timeline.APIDown, Reason: withoutURL(a.err)}}
		if _, wasDown := m.tracker.open[key{kind: timeline.APIDown}]; !wasDown {
			m.noteTrouble(at)
		}
	}
	m.tracker.observe(at, outages, timeline.APIDown, timeline.StaleName)
	if a.route == kube.NotAtAll {
		m.takeStopsUnseen(at)
	} else {
		m.tracker.observe(at, m.deployments.withoutReplica(a.deployments), timeline.NoReplica)
	}
	m.renewWatches(ctx, a.route == kube.ByName)
}

func withoutURL(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}

func (wasReady deployments) withoutReplica(all []appsv1.Deployment) []timeline.Interval {
	var wrong []timeline.Interval
	for _, d := range all {
		name := d.Namespace + "/" + d.Name
		switch {
		case d.Status.ReadyReplicas > 0:
			wasReady[name] = true
		case ptr.Deref(d.Spec.Replicas, 1) == 0:
			delete(wasReady, name)
		case wasReady[name]:
			wrong = append(wrong, timeline.Interval{Kind: timeline.NoReplica, Subject: name, Minor: !isVital(d.Name)})
		}
	}
	return wrong
}
