package roll

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// APIServer is the Subject of an outage of the API server.
	APIServer = "the API server"
	// StaleName is the Subject while the API server answers, but this machine's resolver holds its old address.
	StaleName = "the API server's name (a cached DNS answer)"
)

const (
	interval   = time.Second
	probeLimit = 5 * time.Second
)

// An Outage is a time in which the API server did not answer at its name, or a Deployment had no ready replica.
type Outage struct {
	// Subject is APIServer, StaleName, or a text such as "deployment kube-system/coredns".
	Subject string    `json:"subject"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	// Ongoing is set if End is only when the probes stopped.
	Ongoing bool `json:"ongoing,omitempty"`
}

// A OutageHistory holds the outages of an upgrade, over all of its calls. It is stored in the run record.
type OutageHistory struct {
	Outages []Outage `json:"outages,omitempty"`
	// Complete is set if the probes ran whenever the upgrade was changing the cluster. Otherwise the total is unknown.
	Complete bool `json:"complete,omitempty"`
}

// MeasureOutages probes the cluster each second until ctx ends. It returns the outages in the order in which they began.
func MeasureOutages(ctx context.Context, api API) []Outage {
	var t tracker
	for ctx.Err() == nil {
		start := time.Now()
		list := &appsv1.DeploymentList{}
		// One request probes both. It goes through to etcd, as /readyz does, and still works while a server shuts down.
		reached := api.try(ctx, probeLimit, func(ctx context.Context, client kubernetes.Interface) error {
			return client.AppsV1().RESTClient().Get().Namespace(metav1.NamespaceSystem).Resource("deployments").MaxRetries(0).Do(ctx).Into(list)
		})
		if ctx.Err() == nil {
			t.observe(start, list.Items, reached)
		}
		_ = poll.Sleep(ctx, interval-time.Since(start)) // The loop checks ctx.
	}
	return t.finish(time.Now())
}

// A tracker turns probes into outages.
type tracker struct {
	outages []Outage
	// open has the index in outages of each subject that is down.
	open map[string]int
	// wasReady has the Deployments that have had a ready replica. One that is starting for the first time is no outage.
	wasReady map[string]bool
}

// observe takes one probe. While the API server does not answer, each Deployment keeps its last known state.
func (t *tracker) observe(at time.Time, deployments []appsv1.Deployment, reached route) {
	if t.open == nil {
		t.open, t.wasReady = map[string]int{}, map[string]bool{}
	}
	if reached == notAtAll {
		t.endUnless(at, func(subject string) bool { return subject != StaleName })
		t.begin(APIServer, at)
		return
	}
	down := map[string]bool{StaleName: reached == byDetour}
	if down[StaleName] {
		t.begin(StaleName, at)
	}
	for _, d := range deployments {
		subject := "deployment " + d.Namespace + "/" + d.Name
		if d.Status.ReadyReplicas > 0 {
			t.wasReady[subject] = true
		} else if t.wasReady[subject] && ptr.Deref(d.Spec.Replicas, 1) > 0 {
			down[subject] = true
			t.begin(subject, at)
		}
	}
	t.endUnless(at, func(subject string) bool { return down[subject] })
}

func (t *tracker) endUnless(at time.Time, isDown func(subject string) bool) {
	maps.DeleteFunc(t.open, func(subject string, i int) bool {
		t.outages[i].End = at
		return !isDown(subject)
	})
}

func (t *tracker) begin(subject string, at time.Time) {
	if _, isOpen := t.open[subject]; !isOpen {
		t.open[subject] = len(t.outages)
		t.outages = append(t.outages, Outage{Subject: subject, Start: at})
	}
}

func (t *tracker) finish(at time.Time) []Outage {
	for _, i := range t.open {
		t.outages[i].End, t.outages[i].Ongoing = at, true
	}
	return t.outages
}

// TotalOutage is the time in which at least one of the outages lasted. They must be in the order in which they began.
func TotalOutage(outages []Outage) (total time.Duration) {
	var counted time.Time
	for _, o := range outages {
		if o.End.After(counted) {
			total += o.End.Sub(slices.MaxFunc([]time.Time{o.Start, counted}, time.Time.Compare))
			counted = o.End
		}
	}
	return total
}
