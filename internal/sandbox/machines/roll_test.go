package machines

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const older, newer = tools.OlderKubernetesVersion, tools.KubernetesVersion

func nodeupConfig(version string) []byte { return []byte("KubernetesVersion: " + version + "\n") }

// A store is a state store in which every group has one version.
type store struct {
	emulated.Cloud
	version string
}

func (s *store) ReadFile(context.Context, string, string) ([]byte, error) {
	return nodeupConfig(s.version), nil
}

// worker returns a machine whose template has a version. As on GCE, its replacement has the same name.
func worker(name, version string) machine {
	sum := sha256.Sum256(nodeupConfig(version))
	return machine{Instance: emulated.Instance{
		ID: name, BootID: name + version, Role: "node", Group: "nodes", Template: version, ConfigHash: base64.StdEncoding.EncodeToString(sum[:]),
	}}
}

type testCluster struct {
	*cluster
	t     *testing.T
	store *store
}

func newTestCluster(t *testing.T) testCluster {
	s := &store{version: older}
	c := newCluster(&Fleet{Cloud: s, Tools: tools.Cache{OlderKubernetes: true}, Faults: &fault.Set{}, Say: t.Logf}, machine{}, nil)
	c.client = fake.NewSimpleClientset()
	return testCluster{c, t, s}
}

// expectNodes syncs the members, and checks each Node's name and version.
func (c testCluster) expectNodes(members []machine, want ...string) {
	c.t.Helper()
	c.noteMachines(c.t.Context(), members)
	if _, err := c.syncNodes(c.t.Context(), members); err != nil {
		c.t.Fatal(err)
	}
	nodes, err := c.client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	var got []string
	for _, n := range nodes.Items {
		got = append(got, n.Name+" "+n.Status.NodeInfo.KubeletVersion[1:])
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		c.t.Errorf("the nodes are %q, %v; want %q", got, err, want)
	}
}

func TestANodeHasTheVersionOfItsTemplate(t *testing.T) {
	c := newTestCluster(t)
	a, b := worker("a", older), worker("b", older)
	c.expectNodes([]machine{a}, "a "+older)
	// The new template's configuration is not in the store yet.
	c.expectNodes([]machine{worker("a", newer)})
	c.store.version = newer
	c.expectNodes([]machine{worker("a", newer), b}, "a "+newer, "b "+older)
	if events := c.fleet.Events(); len(events) != 1 || events[0].Stage != Replacing {
		t.Errorf("the events are %v, want one replacement", events)
	}
}

func TestANodeReportsAVersionThatTheSandboxLacks(t *testing.T) {
	for named, want := range map[string]string{"1.35.0": "1.35.0", "https://dl.k8s.io/ci/v1.36.0-alpha.1.7+abc/": "1.36.0-alpha.1.7+abc"} {
		c := newTestCluster(t)
		c.store.version = named
		c.expectNodes([]machine{worker("a", named)}, "a "+want)
	}
}

func TestADeletedNodeStaysDeleted(t *testing.T) {
	c := newTestCluster(t)
	members := []machine{worker("a", older)}
	c.expectNodes(members, "a "+older)
	if err := c.client.CoreV1().Nodes().Delete(t.Context(), "a", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	c.expectNodes(members)
}

func TestOneKubeletStaysOld(t *testing.T) {
	c := newTestCluster(t)
	c.fleet.Faults.Add(fault.KubeletStaysOld, 0)
	c.expectNodes([]machine{worker("a", older), worker("b", older)}, "a "+older, "b "+older)
	c.store.version = newer
	c.expectNodes([]machine{worker("a", newer), worker("b", newer)}, "a "+older, "b "+newer)
}

func TestAServerStopsWithItsLastMachine(t *testing.T) {
	c := newTestCluster(t)
	a, b, stopped := worker("a", older), worker("b", older), false
	c.servers = []*server{{machines: []machine{a, b}, stop: func() { stopped = true }}}
	if c.stopServers([]machine{worker("a", newer), b}); stopped || c.serverOf(a) != nil || c.serverOf(b) == nil {
		t.Errorf("with one machine left, stopped is %t and the servers are %v", stopped, c.servers)
	}
	if c.stopServers([]machine{worker("a", newer), worker("b", newer)}); !stopped || len(c.servers) > 0 {
		t.Errorf("with none left, stopped is %t and the servers are %v", stopped, c.servers)
	}
}

func TestScheduleAvoidsNodesThatAreBeingReplaced(t *testing.T) {
	tainted := func(effect corev1.TaintEffect) corev1.NodeSpec {
		return corev1.NodeSpec{Taints: []corev1.Taint{{Key: "key", Effect: effect}}}
	}
	cordoned, forbidden, doomed := corev1.NodeSpec{Unschedulable: true}, tainted(corev1.TaintEffectNoSchedule), tainted(corev1.TaintEffectPreferNoSchedule)
	plain, addOn := &corev1.Pod{}, &corev1.Pod{Spec: podTemplate("coredns", "").Spec}
	for _, test := range []struct {
		pod   *corev1.Pod
		specs []corev1.NodeSpec
		want  string
	}{
		{plain, []corev1.NodeSpec{cordoned, forbidden, doomed, {}}, "3"},
		{plain, []corev1.NodeSpec{cordoned, forbidden, doomed}, "2"},
		{plain, []corev1.NodeSpec{cordoned, forbidden}, ""},
		{addOn, []corev1.NodeSpec{cordoned, forbidden, {}}, "1"},
	} {
		var nodes []node
		for i, spec := range test.specs {
			nodes = append(nodes, node{worker(fmt.Sprint(i), older), spec})
		}
		if got := schedule(test.pod, nodes); got != test.want {
			t.Errorf("among %+v, the pod goes to %q, want %q", test.specs, got, test.want)
		}
	}
}
