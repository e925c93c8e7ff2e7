package test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// processorTime returns this process's CPU time, which excludes moto and the API server.
// cost reports the wall time, CPU time and heap growth of work.
func (w *world) cost(name string, work func()) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse) / (1 << 20)
	}
	runtime.GC()
	before, start, busy, peak := heap(), time.Now(), processorTime(syscall.RUSAGE_SELF), make(chan float64)
	ctx, stop := context.WithCancel(w.ctx)
	go func() {
		most := before
		for poll.Sleep(ctx, 20*time.Millisecond) == nil {
			most = max(most, heap())
		}
		peak <- most
	}()
	work()
	stop()
	figure(time.Since(start).Seconds(), "s-"+name)
	figure((processorTime(syscall.RUSAGE_SELF) - busy).Seconds(), "cpu-s-"+name)
	figure(<-peak-before, "MB-"+name)
}

type countingTransport struct {
	http.RoundTripper
	calls *atomic.Int64
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	c.calls.Add(1)
	return c.RoundTripper.RoundTrip(r)
}

// crowd starts an API server with ready nodes, each with a critical pod.
func (w *world) crowd(nodes int) *machines.ControlPlane {
	group, ctx := errgroup.WithContext(w.ctx)
	plane := must(machines.StartControlPlane(ctx, group, toolCache, filepath.Join(w.Dir, "plane"), must(pki.NewAuthority("scale"))(w)))(w)
	w.Cleanup(func() { _ = group.Wait() })
	core := plane.Client.CoreV1()
	must(core.ServiceAccounts("kube-system").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{}))(w)
	var makers errgroup.Group
	makers.SetLimit(16)
	for i := range nodes {
		makers.Go(func() error {
			meta := metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}
			_, err := core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta, Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("192.0.2.", 10+i%240)}},
			}}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			pod, err := core.Pods("kube-system").Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
				NodeName: meta.Name, PriorityClassName: "system-node-critical", Containers: []corev1.Container{{Name: "c", Image: "i"}},
			}}, metav1.CreateOptions{})
			if pod.Status.Phase = corev1.PodRunning; err == nil {
				_, err = core.Pods("kube-system").UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			}
			return err
		})
	}
	w.check(makers.Wait())
	return plane
}

func BenchmarkScaleOfNodes(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			measure(b, sandbox.Config{}, func(w *world) {
				config := rest.CopyConfig(w.crowd(nodes).Config)
				var calls atomic.Int64
				config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &calls} })
				w.cost("gates", func() {
					must(ready.Run(w.ctx, ready.Cluster{REST: config}, ready.Options{Limit: 10 * time.Minute, Count: 1, Skip: []string{ready.Kops}}))(w)
				})
				figure(float64(calls.Load()), "calls-gates")

				// A fake kops supplies one log for each node.
				for i := range nodes {
					w.check(os.MkdirAll(filepath.Join(w.work, "fetched", fmt.Sprint(i+1)), 0o755))
					w.check(os.WriteFile(filepath.Join(w.work, "fetched", fmt.Sprint(i+1), "journal.log"), []byte("log\n"), 0o644))
				}
				fakeKopsPath := w.write("kops", "#!/bin/sh\ncase \"$*\" in *--ssh-user*) mv %s/fetched ${4#--dir=};; esac\n", w.work)
				source := dump.Source{
					Kops: kops.Client{Path: fakeKopsPath, Commands: kops.Commands{Cluster: "local"}}, Kubeconfig: filepath.Join(w.Dir, "plane", "kubeconfig"),
					Nodes: kops.DumpOptions{PrivateKey: "key", SSHUser: "user"}, KopsNodeDump: true, Scratch: w.work,
				}
				w.cost("dump", func() { w.check(dump.Collect(w.ctx, source, w.artifactPath(""))) })
				w.matches("the index", w.artifact(dump.IndexFile), fmt.Sprintf(`"%d/journal.log"`, nodes))
			})
		})
	}
}

// BenchmarkScaleOfExplain reads the output and the dumped logs of a job that fails, and the public logs if they are
// there, over and over.
func BenchmarkScaleOfExplain(b *testing.B) {
	public, _ := filepath.Abs(filepath.Join("..", "..", "shared", "logs", "*"))
	measure(b, with(fault.FeatureGateRemoved), func(w *world) {
		job := w.start(small("--up", "--down", "-v=2", "--validation-wait=20s")...).fails()
		mix := job.output() + w.artifact("*.log") + w.artifact("*/*.log") + w.artifact("cluster-info/*/*/*.log")
		paths, _ := filepath.Glob(public)
		for _, path := range paths {
			mix += string(must(os.ReadFile(path))(w)) + "\n"
		}
		figure(float64(len(mix))/1e3, "kB-mix")
		for _, megabytes := range []int{50, 500} {
			log := w.write("log", "%s", strings.Repeat(mix, megabytes*1e6/len(mix)))
			began := time.Now()
			explain := w.start("kops-e2e", "explain", log)
			figure(explain.peakMB(), fmt.Sprint("peak-MB-", megabytes))
			explain.passes().says(`^Cause: `)
			figure(float64(megabytes)/time.Since(began).Seconds(), fmt.Sprint("MB/s-", megabytes))
		}
	})
}

func BenchmarkScaleOfSweep(b *testing.B) {
	for _, resources := range []int{100, 1000} {
		b.Run(fmt.Sprint(resources), func(b *testing.B) {
			measure(b, sandbox.Config{}, func(w *world) {
				m := w.maker("", nil)
				for _, m.cluster = range []string{"foreign.k8s.local", "ours.k8s.local"} {
					w.check(w.Baseline(w.ctx))
					m.tags = awscloud.OwnedTags(m.cluster)
					in := m.network()
					for i := range resources - 2 {
						recipes[[]string{"volume", "elastic-ip", "network-interface", "launch-template", "route-table"}[i%5]](in)
					}
				}
				w.cost("sweep", func() { w.sweep(m.cluster, sweep.Options{}) })
				figure(float64(w.ownCalls()), "calls")
				w.expectClean()
			})
		})
	}
}

// BenchmarkScaleOfReports has a tester write 1 GB of results in several shapes, and gives the whole call's cost.
func BenchmarkScaleOfReports(b *testing.B) {
	const (
		line  = `head -c 1000000000 /dev/zero | tr '\0' x`
		lines = `yes 'a line of &quot;output&quot; from the test' | head -n 23000000`
		cases = `yes "<testcase name='@'><failure>$(head -c 62000 /dev/zero | tr '\0' x)</failure></testcase>" | head -n 16000 | awk '{sub("@", NR); print}'`
	)
	measure(b, sandbox.Config{}, func(w *world) {
		w.start(small("--up")...).passes()
		for name, c := range map[string]struct{ file, before, body, after string }{
			"output":    {"junit.xml", `<testsuite><testcase name="a"><failure/><system-out>`, lines, `</system-out></testcase></testsuite>`},
			"failure":   {"junit.xml", `<testsuite><testcase name="a"><failure><![CDATA[`, line, `]]></failure></testcase></testsuite>`},
			"attribute": {"junit.xml", `<testsuite><testcase name="a"><failure message="`, line, `"/></testcase></testsuite>`},
			"cases":     {"junit.xml", `<testsuite>`, cases, `</testsuite>`},
			"json":      {"a.json", `[{"SuitePath": "", "SpecReports": [{"LeafNodeType": "It", "State": "failed", "CapturedStdOutErr": "`, line, `"}]}]`},
		} {
			w.check(os.RemoveAll(w.artifactPath("")))
			tester := w.write("tester", "#!/bin/sh\n{ printf '%s'; %s; printf '%s'; } >$ARTIFACTS/%s\n", c.before, c.body, c.after, c.file)
			began := time.Now()
			call := w.start(append([]string{"kubetest2-kops"}, small("--skip-dump", "--test=exec", "--", tester)[2:]...)...)
			figure(call.peakMB(), "peak-MB-"+name)
			figure(time.Since(began).Seconds(), "s-"+name)
			call.endsWithCause(`.* tests? failed`)
		}
	})
}
