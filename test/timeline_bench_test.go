package test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// fillOut gives each of a crowd's nodes a machine, 15 labels, 30 images and two more pods, as in a cluster of kops.
func (w *world) fillOut(client kubernetes.Interface, nodes int) {
	var makers errgroup.Group
	makers.SetLimit(16)
	for i := range nodes {
		makers.Go(func() error {
			node, err := client.CoreV1().Nodes().Get(w.ctx, fmt.Sprint("node-", i), metav1.GetOptions{})
			if err != nil {
				return err
			}
			node.Spec.ProviderID, node.Labels = "aws:///zone/"+node.Name, map[string]string{}
			for n := range 15 {
				node.Labels[fmt.Sprint("topology.kubernetes.io/label-", n)] = node.Name
			}
			node, err = client.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{})
			if err != nil {
				return err
			}
			for n := range 30 {
				node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.k8s.io/image@sha256:%064d", n)}})
			}
			for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
				node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Message: "kubelet has sufficient of it available"})
			}
			_, err = client.CoreV1().Nodes().UpdateStatus(w.ctx, node, metav1.UpdateOptions{})
			for n := 0; n < 2 && err == nil; n++ {
				_, err = client.CoreV1().Pods("kube-system").Create(w.ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node.Name, "-agent-", n)},
					Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "c", Image: "i", Args: []string{strings.Repeat("x", 4000)}}}},
				}, metav1.CreateOptions{})
			}
			return err
		})
	}
	w.check(makers.Wait())
}

// reportStatus does what the kubelets do: each reports every five minutes.
func reportStatus(ctx context.Context, client kubernetes.Interface, nodes int) {
	pace := time.NewTicker(5 * time.Minute / time.Duration(nodes))
	defer pace.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		patch := fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, (<-pace.C).UTC().Format(time.RFC3339))
		client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Resource("nodes").Name(fmt.Sprint("node-", i%nodes)).SubResource("status").Body([]byte(patch)).Do(ctx)
	}
}

// BenchmarkScaleOfTheMonitor gives the cost of its first listing, and of a minute after that. The minute's includes the kubelets' requests.
func BenchmarkScaleOfTheMonitor(b *testing.B) {
	for _, nodes := range []int{5, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			measure(b, sandbox.Config{}, func(w *world) {
				plane := w.crowd(nodes)
				w.fillOut(plane.Client, nodes)
				config := rest.CopyConfig(plane.Config)
				var calls atomic.Int64
				config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &calls} })
				w.cost("all", func() {
					m := must(monitor.Start(w.ctx, monitor.Config{REST: config, Save: func(context.Context, timeline.File) error { return nil }}))(w)
					defer m.Stop(w.ctx)
					w.check(poll.Sleep(w.ctx, 20*time.Second))
					if seen := len(m.Nodes().GetStore().ListKeys()); seen != nodes {
						w.Fatalf("the monitor has %d nodes", seen)
					}
					minute, cancel := poll.Within(w.ctx, time.Minute)
					defer cancel()
					busy, before := processorTime(syscall.RUSAGE_SELF), calls.Load()
					go reportStatus(minute, plane.Client, nodes)
					<-minute.Done()
					figure(100*(processorTime(syscall.RUSAGE_SELF)-busy).Minutes(), "%-of-a-core")
					figure(float64(calls.Load()-before)/60, "calls/s")
				})
			})
		})
	}
}

// BenchmarkRedComesEarly gives the time from a fault to the end of the job, with its dump and Down, as a share of the limit that
// the job would otherwise wait out. Each limit is a tenth of its default, and the tests' is a tenth of most jobs' hour.
func BenchmarkRedComesEarly(b *testing.B) {
	const validationWait, testTimeout, testOutage = 2 * time.Minute, 6 * time.Minute, time.Minute
	report := func(began time.Time, limit time.Duration) {
		figure(time.Since(began).Seconds(), "s")
		figure(float64(time.Since(began))/float64(limit), "of-the-limit")
	}
	for _, name := range cannotClear {
		b.Run(string(name), func(b *testing.B) {
			measure(b, with(name), func(w *world) {
				w.start(small("--up", "--down", "--validation-wait="+validationWait.String())...).fails().says(`can never join`)
				report(w.reached(machines.Launched), validationWait)
			})
		})
	}
	b.Run("api-down-in-tests", func(b *testing.B) {
		measure(b, with(), func(w *world) {
			job := w.start(small(suiteThat("hang", "--max-test-outage="+testOutage.String())...)...).await(`Will run`)
			began := time.Now()
			w.Faults.Add(fault.APIDown, 0)
			job.fails().says(`Rule: +test-outage`)
			report(began, testTimeout)
		})
	})
}
