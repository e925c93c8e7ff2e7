package roll

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
)

const oldVersion, newVersion = "v1.33.4", "v1.34.3"

// A fakeAPI serves a cluster's objects. Without nodes it is down.
type fakeAPI struct {
	mu      sync.Mutex
	nodes   []corev1.Node
	pods    []corev1.Pod
	budgets []policyv1.PodDisruptionBudget
}

func (f *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch out := json.NewEncoder(w); {
	case len(f.nodes) == 0:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == "/version":
		fmt.Fprintf(w, `{"gitVersion": %q}`, f.nodes[0].Status.NodeInfo.KubeletVersion)
	case strings.HasSuffix(r.URL.Path, "/nodes"):
		_ = out.Encode(corev1.NodeList{Items: f.nodes})
	case strings.HasSuffix(r.URL.Path, "/pods"):
		_ = out.Encode(corev1.PodList{Items: f.pods})
	default:
		_ = out.Encode(policyv1.PodDisruptionBudgetList{Items: f.budgets})
	}
}

func (f *fakeAPI) start(t *testing.T) kubernetes.Interface {
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	return kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
}

// setNodes takes words such as "cp-1" and "w-2". After a name, "+" means the new version, "*" that kops has
// marked the node, "?" that an add-on has, and "!" that it is cordoned.
func (f *fakeAPI) setNodes(words string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = nil
	for word := range strings.FieldsSeq(words) {
		var n corev1.Node
		n.Name = strings.TrimRight(word, "+*?!")
		group, _, _ := strings.Cut(n.Name, "-")
		n.UID, n.Labels, n.Spec.Unschedulable = types.UID(n.Name), map[string]string{groupLabel: group}, strings.Contains(word, "!")
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		if n.Status.NodeInfo.KubeletVersion = oldVersion; strings.Contains(word, "+") {
			n.Status.NodeInfo.KubeletVersion = newVersion
		}
		n.Labels["node-role.kubernetes.io/"+map[string]string{"cp": "control-plane", "etcd": "etcd", "w": "node"}[group]] = ""
		if strings.Contains(word, "*") {
			n.Spec.Taints = []corev1.Taint{{Key: updateTaint}}
		}
		if strings.Contains(word, "?") {
			n.Annotations = map[string]string{"kops.k8s.io/needs-update": ""}
		}
		f.nodes = append(f.nodes, n)
	}
}

func TestWatcherFollowsARoll(t *testing.T) {
	type look struct {
		nodes, want  string
		controlPlane bool
	}
	for name, looks := range map[string][]look{
		"one control plane": {
			{"cp-1 w-1 w-2", "no group is rolling yet; old machines left: 3 of 3", false},
			{"cp-1*! w-1 w-2", "rolling cp; old machines left: 3 of 3", false},
			{"", "rolling cp; old machines left: 3 of 3; the API server does not answer", true},
			{"cp-2+ w-1* w-2* w-3+", "rolling w; old machines left: 2 of 3", false},
			{"", "rolling w; old machines left: 2 of 3; the API server does not answer", false},
			{"cp-2+ w-3+ w-4+", "rolling w; old machines left: 0 of 3", false},
		},
		"three control planes": {
			{"cp-1* cp-2 cp-3", "rolling cp; old machines left: 3 of 3", false},
			{"cp-2 cp-3", "rolling cp; old machines left: 2 of 3", true},
		},
		"a role of its own for etcd": {
			{"cp-2+ etcd-1* w-1", "rolling etcd; old machines left: 2 of 2", false},
			{"", "rolling etcd; old machines left: 2 of 2; the API server does not answer", true},
		},
		"resumed":                   {{"cp-2+ w-1* w-3+", "rolling w; old machines left: 1 of 1", false}},
		"nothing left to roll":      {{"cp-1+ w-1+", "no group is rolling yet", false}},
		"resumed with another kops": {{"cp-2+ w-1*", "rolling w; old machines left: 1 of 1", false}, {"cp-2+* w-1*", "rolling cp; old machines left: 2 of 2", false}},
		"kops alone":                {{"cp-1+ w-1+", "no group is rolling yet; old machines left: 2 of 2", false}, {"cp-2+ w-1+*", "rolling w; old machines left: 1 of 2", false}},
	} {
		api := &fakeAPI{}
		outdated := map[string]map[types.UID]bool{"kops alone": {"cp-1": true, "w-1": true}}
		w := NewWatcher(kube.API{Client: api.start(t)}, newVersion, outdated[name])
		for _, l := range looks {
			api.setNodes(l.nodes)
			w.look(t.Context())
			if missing := w.MissingControlPlane(); w.String() != l.want || (missing != nil) != l.controlPlane {
				t.Errorf("%s, at %q: got %q and %v, want %q", name, l.nodes, w, missing, l.want)
			}
		}
	}
}

func TestACachedAnswerIsNoMissingControlPlane(t *testing.T) {
	old, replacement := &fakeAPI{}, &fakeAPI{}
	detour := replacement.start(t)
	w := NewWatcher(kube.API{Client: old.start(t), Detour: func(context.Context) kubernetes.Interface { return detour }}, newVersion, nil)
	old.setNodes("cp-1* w-1")
	w.look(t.Context())
	old.setNodes("")
	replacement.setNodes("cp-2+ w-1")
	w.look(t.Context())
	if w.String() != "rolling cp; old machines left: 1 of 2; "+staleAnswer || w.MissingControlPlane() != nil || w.StaleResolver() == nil {
		t.Errorf("got %q, %v and %v", w, w.MissingControlPlane(), w.StaleResolver())
	}
}

func TestOnlyAGuardedPodBlocksADrain(t *testing.T) {
	api := &fakeAPI{}
	budget := func(namespace, app string, allowed, healthy int32) {
		api.budgets = append(api.budgets, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed, CurrentHealthy: healthy},
		})
	}
	pod := func(name, app string, change func(*corev1.Pod)) {
		p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, Labels: map[string]string{"app": app}}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
		change(&p)
		api.pods = append(api.pods, p)
	}
	budget("a", "db", 0, 1)
	budget("a", "web", 1, 2)
	budget("a", "unused", 0, 0)
	pod("db-0", "db", func(*corev1.Pod) {})
	pod("web-0", "web", func(*corev1.Pod) {})
	pod("elsewhere", "db", func(p *corev1.Pod) { p.Namespace = "b" })
	pod("done", "db", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
	pod("static", "db", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
	pod("daemon", "db", func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: ptr.To(true)}}
	})
	client := api.start(t)
	w := NewWatcher(kube.API{Client: client}, newVersion, nil)
	for nodes, want := range map[string]string{"w-1*": "[]", "w-1!": "[]", "w-1*!": "[{drain-blocked a/db a/db-0 w-1}]"} {
		api.setNodes(nodes)
		w.look(t.Context())
		if got := fmt.Sprint(failure.In(w.BlockedDrain())); got != want || w.IsBlocked("w-1") != (want != "[]") || w.IsBlocked("w-2") {
			t.Errorf("%s: got %s, want %s", nodes, got, want)
		}
	}
	if got, err := ExhaustedBudgets(t.Context(), client); err != nil || fmt.Sprint(got) != "[a/db]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCheckVersionsNamesWhatWasLeftBehind(t *testing.T) {
	api := &fakeAPI{}
	client := api.start(t)
	for nodes, want := range map[string]string{
		"cp-1+ w-1+":                        "[] <nil>",
		"cp-1+ w-1+ w-2":                    "node w-2 (v1.33.4) was left behind: it should report v1.34.3",
		"cp-1 w-1+":                         "the API server (v1.33.4) was left behind",
		"cp-1+ w-1+*":                       "node w-1 (v1.34.3) was left behind: kops marked it",
		"cp-1+ w-1 w-2 w-3 w-4 w-5 w-6 w-7": "\nand 2 more",
		"cp-1+ w-old+":                      "node w-old (v1.34.3) was left behind: it still has the old kops' node binaries",
		"cp-1+ w-1+?":                       "[w-1] <nil>",
		"":                                  "asking the API server",
	} {
		api.setNodes(nodes)
		if got := fmt.Sprint(CheckVersions(t.Context(), client, newVersion, map[types.UID]bool{"w-old": true})); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", nodes, got, want)
		}
	}
}
