package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

func readyNode(name string) *corev1.Node {
	n := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: "gce://project/zone/" + name}}
	n.Name, n.UID = name, types.UID(name)
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return n
}

// playNode takes one character a second: "r" is ready, "n" not ready, "s" silent for 50 seconds, "p" under pressure, "-" gone,
// "f" a Node without a machine, and "R" a new one of the same name. Before a look, "!" is a reclaim and "." another stop.
func playNode(m *Monitor, looks string, others int) []timeline.Interval {
	at := 0
	for _, look := range looks {
		n := readyNode("a")
		nodes := []*corev1.Node{n}
		switch ready := &n.Status.Conditions[0]; look {
		case '!', '.':
			m.takeStops([]Stop{{Machine: "a", Reclaimed: look == '!'}, {Machine: "of another job", Reclaimed: true}})
			continue
		case 'n':
			ready.Status = corev1.ConditionFalse
		case 's':
			ready.Status, ready.LastTransitionTime = corev1.ConditionUnknown, metav1.NewTime(ready.LastHeartbeatTime.Add(50*time.Second))
		case 'p':
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
		case '-':
			nodes = nil
		case 'f':
			n.Spec.ProviderID = ""
		case 'R':
			n.UID = "new"
		}
		for i := range others {
			nodes = append(nodes, readyNode(fmt.Sprint("other-", i)))
		}
		m.mu.Lock()
		m.takeNodes(second(at), nodes)
		m.mu.Unlock()
		m.startFetches(context.Background(), second(at))
		at++
	}
	m.workers.Wait()
	return m.tracker.snapshot(second(at))
}

func TestNodes(t *testing.T) {
	for looks, want := range map[string]string{
		"rrr":                           "",
		"nnr":                           "",
		"ff-":                           "",
		"rnnr":                          "node-not-ready a 1-3",
		"rrs":                           "node-not-ready a 0-3 ongoing",
		strings.Repeat("r", 60) + "ssr": "node-not-ready a 10-62",
		"rppr":                          "node-pressure a 1-3",
		"rn--":                          "node-not-ready a 1-2, node-left a 2-2",
		"rRR":                           "node-left a 1-1",
		"r!rr-":                         "machine-reclaimed a 1-3, node-left a 3-3",
		"rnn!n-":                        "node-not-ready a 1-4, machine-reclaimed a 1-4, node-left a 4-4",
		"rn.nr.r":                       "node-not-ready a 1-3, machine-stopped a 1-3",
		"r!r.r-.":                       "machine-reclaimed a 1-3, node-left a 3-3",
		"rnRR!R!R":                      "node-not-ready a 1-2, node-left a 2-2, machine-reclaimed a 1-2",
	} {
		if got := brief(playNode(idle(Config{}), looks, 0)); got != want {
			t.Errorf("%s gives %q, want %q", looks, got, want)
		}
	}
}

func TestAStopIsOfTheMachineThatHadTheNameThen(t *testing.T) {
	m := idle(Config{})
	playNode(m, "rnRR", 0)
	operations := []Stop{{Machine: "a", Reason: "delete", At: second(2)}, {Machine: "a", Reason: "preempted", Reclaimed: true, At: second(1)}}
	m.takeStops(operations)
	m.takeStops(append(operations, Stop{Machine: "a", Reason: "repair", At: second(2)}))
	replacement := readyNode("a")
	replacement.UID = "new"
	m.takeNodes(second(5), []*corev1.Node{replacement})
	if got := brief(m.tracker.snapshot(second(6))); got != "node-not-ready a 1-2, node-left a 2-2, machine-reclaimed a 1-2" {
		t.Errorf("got %s", got)
	}
}

func TestAReclaimOutlastsTheOutageThatItCauses(t *testing.T) {
	m := idle(Config{})
	server := readyNode("a")
	server.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	down := answer{route: kube.NotAtAll, err: errors.New("timeout")}
	m.takeNodes(second(0), []*corev1.Node{server})
	m.takeAnswer(t.Context(), second(1), down)
	m.takeStops([]Stop{{Machine: "a", Reclaimed: true}})
	m.takeAnswer(t.Context(), second(4), down)
	m.takeNodes(second(5), []*corev1.Node{server}) // Another server answers, and the Node is not marked yet.
	if got := brief(m.tracker.snapshot(second(6))[1:]); got != "machine-reclaimed a 1-6 ongoing" {
		t.Errorf("got %s", got)
	}
}

func TestANodeThatWentBadBetweenCalls(t *testing.T) {
	if got := brief(playNode(idle(Config{AllWereReady: true}), "nnr", 0)); got != "node-not-ready a 0-2" {
		t.Errorf("got %q", got)
	}
}

func TestOneWorkerOfManyIsMinor(t *testing.T) {
	if got := brief(playNode(idle(Config{}), "rnr", smallCluster)); got != "node-not-ready a 1-2 minor" {
		t.Errorf("got %q", got)
	}
	m, all := idle(Config{}), []*corev1.Node{}
	for i := range 2 * smallCluster {
		all = append(all, readyNode(fmt.Sprint(i)))
	}
	m.takeNodes(second(0), all)
	all[0].Status.Conditions, all[1].Status.Conditions = nil, nil
	m.takeNodes(second(1), all)
	if got := brief(m.tracker.snapshot(second(2))); got != "node-not-ready 0 1-2 ongoing, node-not-ready 1 1-2 ongoing" {
		t.Errorf("two of a hundred give %q", got)
	}
}

func TestLogsAreFetchedWithinTheLimitAndNotInAnUpgrade(t *testing.T) {
	var mu sync.Mutex
	var fetched []string
	config := Config{MaxFetches: 2, FetchLogs: func(_ context.Context, machine, dir string) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		fetched = append(fetched, machine)
		return dir + "/" + machine, nil
	}}
	m := idle(config)
	planned := m.DuringUpgrade(func() { playNode(m, "rnr", 0) })
	if len(planned) != 1 || !planned[0].Upgrade || len(fetched) > 0 || m.isAskDue(time.Time{}, second(3)) {
		t.Errorf("an upgrade gives %+v, and fetches %q", planned, fetched)
	}
	all := playNode(m, "rnnrnrnr", 0)
	if got := fmt.Sprintf("%s,%s,%s", all[1].Logs, all[2].Logs, all[3].Logs); got != "timeline/2/a,timeline/3/a," {
		t.Errorf("the logs are in %s", got)
	}
}

func TestTheCloudIsAskedSparingly(t *testing.T) {
	asks := func(m *Monitor) (count int) {
		var asked time.Time
		for at := 1; at <= 3600; at++ {
			if m.isAskDue(asked, second(at)) {
				asked, count = second(at), count+1
			}
		}
		return count
	}
	healthy, troubled, spot := idle(Config{}), idle(Config{}), idle(Config{})
	playNode(healthy, "rr", 0)
	playNode(troubled, "rn", 0)
	n := readyNode("a")
	n.Labels = map[string]string{"karpenter.sh/capacity-type": "spot"}
	spot.takeNodes(second(0), []*corev1.Node{n})
	if got := fmt.Sprint(asks(healthy), asks(troubled), asks(spot)); got != "0 8 180" {
		t.Errorf("an hour takes %s calls", got)
	}
}

// playContainer takes one character a second: a digit is how often the ready container has exited, "c" a crash loop after one
// more exit, "d" the same in a pod that is being deleted, and "u" a container that is not ready without a new one.
func playContainer(name, looks string) []timeline.Interval {
	m := idle(Config{})
	exits := 0
	for at, look := range looks {
		status := corev1.ContainerStatus{Name: name}
		switch look {
		case 'c', 'd':
			exits++
		case 'u':
		default:
			exits, status.Ready = int(look-'0'), true
		}
		if exits > 0 {
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", FinishedAt: metav1.NewTime(second(exits))}
		}
		whole := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
		whole.Namespace, whole.Name = "ns", "p"
		if look == 'd' {
			whole.DeletionTimestamp = new(metav1.Now())
		}
		m.tracker.observe(second(at), m.containers.restarting([]*pod{slimPod(whole).(*pod)}, m.nodes), timeline.Restart)
	}
	return m.tracker.snapshot(second(len(looks)))
}

func TestRestarts(t *testing.T) {
	for looks, want := range map[string]string{
		"222":   "",
		"0d":    "",
		"1uu1":  "",
		"0011":  "container-restart ns/p 1-3",
		"0cuu1": "container-restart ns/p 1-4",
		"0ccc":  "container-restart ns/p 1-4 ongoing",
		"cu1":   "container-restart ns/p 0-2",
	} {
		if got := brief(playContainer("coredns", looks)); got != want {
			t.Errorf("%s gives %q, want %q", looks, got, want)
		}
	}
	for name, minor := range map[string]bool{"etcd-manager": false, "aws-node": false, "aws-node-termination-handler": true, "ebs-plugin": true} {
		if got := playContainer(name, "01")[0]; got.Minor != minor || got.Reason != "OOMKilled, exit code 137" {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestOnlyOutagesAreKeptBeyondTheLimit(t *testing.T) {
	m := idle(Config{})
	m.tracker.intervals = make([]timeline.Interval, maxIntervals)
	playNode(m, "rnnr", 0)
	m.tracker.observe(second(5), []timeline.Interval{{Kind: timeline.APIDown}}, timeline.APIDown)
	if file := m.file(second(6)); file.Omitted != 1 || brief(file.Intervals[maxIntervals:]) != "api-down 5-6 ongoing" {
		t.Errorf("%d are omitted, and the last are %s", file.Omitted, brief(file.Intervals[maxIntervals:]))
	}
}
