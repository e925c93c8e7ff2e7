package machines

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/realnode"
)

// This file has what differs when Fleet.RealNodes is set.

// SimulatedFaults are those that only simulated machines can play.
var SimulatedFaults = slices.Concat(workerFaults, []fault.Name{
	fault.ControlPlaneImageMissing, fault.APIServerFlagRemoved, fault.EtcdVolumeStuck, fault.KubeletNoCert,
	fault.PodRelapse, fault.PodCrashLoop, fault.PodImagePull, fault.CNICrashes, fault.WebhookUnreachable, fault.WebhookDiesInUpgrade,
	fault.SSHDown, fault.NodeNotReady,
})

// A realMachine is a machine whose node runs.
type realMachine struct {
	realnode.Node
	stop func()
	// done is closed when nothing of the node is left.
	done chan struct{}
	// login describes the user and the keys that it has been given. The fleet's lock guards it.
	login string
}

// syncRealMachines gives each of the cluster's machines a node, bastions too, and stops the nodes of those that are gone.
func (c *cluster) syncRealMachines(ctx context.Context) error {
	f := c.fleet
	f.mu.Lock()
	machines := slices.DeleteFunc(slices.Clone(f.machines), func(m machine) bool { return !c.owns(m) || !m.isRunning() })
	f.mu.Unlock()
	for id, running := range c.real {
		if !slices.ContainsFunc(machines, func(m machine) bool { return m.BootID == id }) {
			running.stop()
			<-running.done
			delete(c.real, id)
		}
	}
	for _, m := range machines {
		f.syncLogin(m)
		isConfigured := m.Role == "" || c.versions[m.ConfigHash] != ""
		if c.real[m.BootID] != nil || !isConfigured {
			continue
		}
		if err := c.startRealMachine(ctx, m); err != nil {
			return fmt.Errorf("starting %s: %w", m.ID, err)
		}
	}
	return nil
}

func (c *cluster) startRealMachine(ctx context.Context, m machine) error {
	f := c.fleet
	number := int(f.realCount.Add(1))
	if number > realnode.Limit {
		return fmt.Errorf("a sandbox can start only %d real nodes", realnode.Limit)
	}
	kubernetes, err := c.kubernetesOf(m)
	if err != nil {
		return err
	}
	n := realnode.Node{
		Number: number, Name: m.ID, Address: m.address, Trust: f.Trust, Kubernetes: kubernetes,
		Dir: filepath.Join(f.Dir, fmt.Sprint("node-", number)),
	}
	if err := n.Prepare(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	running := &realMachine{Node: n, stop: stop, done: make(chan struct{})}
	c.real[m.BootID] = running
	f.realNodes.Store(m.BootID, running)
	c.programs.Go(func() error {
		defer close(running.done)
		defer f.realNodes.Delete(m.BootID)
		if err := n.Run(ctx); ctx.Err() == nil {
			f.Say("%v", err) // As in a cloud, the others go on.
		}
		return nil
	})
	return nil
}

// kubernetesOf returns nil for a machine that joins no cluster.
func (c *cluster) kubernetesOf(m machine) (*realnode.Kubernetes, error) {
	if m.Role == "" {
		return nil, nil
	}
	f := c.fleet
	version := f.Tools.KubernetesFor(c.kubeletVersion(m))
	f.mu.Lock()
	balancer := f.addressOf(c.name)
	f.mu.Unlock()
	k := &realnode.Kubernetes{
		Kubelet: f.Tools.Kubernetes(version, "kubelet"), Proxy: f.Tools.Kubernetes(version, "kube-proxy"),
		Server: "https://" + balancer, Authority: c.storage.authority, StaticPods: map[string][]byte{},
	}
	if !m.isControlPlane() {
		return k, nil
	}
	// The programs run outside the node, but kops' validation looks for their pods.
	for _, app := range staticPods {
		pod := c.staticPod(app)
		pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		manifest, err := json.Marshal(pod)
		if err != nil {
			return nil, err
		}
		k.StaticPods[app] = manifest
	}
	return k, nil
}

// leaveToKubelet takes from a new Node what its kubelet reports, and gives it a network for pods.
func (r *realMachine) leaveToKubelet(n *corev1.Node) {
	n.Spec.PodCIDR = r.PodCIDR()
	// A kubelet that saw its Node without a capacity would refuse its static pods for good.
	n.Status = corev1.NodeStatus{Addresses: n.Status.Addresses, Capacity: n.Status.Capacity, Allocatable: n.Status.Allocatable}
	delete(n.Labels, corev1.LabelArchStable)
}

// showLog makes a pod print the file that logOnRealNode names. Its program runs outside the node.
func showLog(pod *corev1.PodSpec) {
	container := &pod.Containers[0]
	container.Command = []string{"/pause", "sh", "-c", `exec tail -n +1 -F "$0" 2>/dev/null`, realnode.Shared + "/" + container.Name + ".log"}
	container.VolumeMounts = append(slices.Clone(container.VolumeMounts), corev1.VolumeMount{Name: "log", MountPath: realnode.Shared})
	source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: realnode.Shared}}
	pod.Volumes = append(slices.Clone(pod.Volumes), corev1.Volume{Name: "log", VolumeSource: source})
}

// logOnRealNode returns "" if the pod's node is not real.
func (c *cluster) logOnRealNode(pod *corev1.Pod) string {
	for _, running := range c.real {
		if running.Name == pod.Spec.NodeName {
			return filepath.Join(running.Seed(), pod.Spec.Containers[0].Name+".log")
		}
	}
	return ""
}

func (c *cluster) addCoreDNS(ctx context.Context) error {
	if !c.fleet.RealNodes {
		return c.addDeployment(ctx, metav1.NamespaceSystem, podTemplate("coredns", "system-cluster-critical"))
	}
	if err := c.leader.writeKubeconfig(); err != nil {
		return err
	}
	return proc.Command{
		Path: c.fleet.Tools.Conda("kubectl"), Stdin: bytes.NewReader(realnode.CoreDNS), Dir: c.storage.dir,
		Args: []string{"--kubeconfig=kubeconfig", "--cache-dir=cache", "apply", "--server-side", "--validate=false", "--filename=-"},
	}.Run(ctx)
}

// syncAPIEndpoint points the kubernetes Service at the leader. Here each API server has a port of its own, and
// none changes the port that an earlier one has published.
func (c *cluster) syncAPIEndpoint(ctx context.Context) error {
	return c.keep("the endpoint "+c.leader.Endpoint, c.fleet.RealNodes, func() error {
		_, port, _ := strings.Cut(c.leader.Endpoint, ":")
		patch := `[{"op": "replace", "path": "/subsets/0/ports/0/port", "value": ` + port + `}]`
		_, err := c.client.CoreV1().Endpoints(metav1.NamespaceDefault).Patch(ctx, "kubernetes", types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}, nil)
}

// realPodsRun reports whether the system's pods have all been ready.
func (c *cluster) realPodsRun(ctx context.Context, nodes []node) (bool, error) {
	if !c.healthyAt.IsZero() {
		return true, nil
	}
	pods, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, cached)
	if err != nil {
		return false, fmt.Errorf("listing pods: %w", err)
	}
	isReady := func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	}
	waits := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !slices.ContainsFunc(pod.Status.Conditions, isReady) })
	return len(pods.Items) > len(nodes) && !waits, nil
}

// realSSHServer returns the address of a machine's own sshd, or "" if its node does not run.
func (f *Fleet) realSSHServer(m machine) string {
	if !f.syncLogin(m) {
		return ""
	}
	return m.address + ":22"
}

// syncLogin gives a node its machine's current user and keys, as a guest agent would. It reports whether the node runs.
func (f *Fleet) syncLogin(m machine) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, _ := f.realNodes.Load(m.BootID)
	running, isRunning := stored.(*realMachine)
	if !isRunning {
		return false
	}
	keys := []string{m.SSHKey}
	for key, at := range f.sentKeys {
		if key.instance == m.ID && key.user == m.SSHUser && time.Since(at) < sentKeyLife {
			keys = append(keys, key.line)
		}
	}
	slices.Sort(keys)
	login := fmt.Sprint(m.SSHUser, keys)
	if login == running.login {
		return true
	}
	running.login = login
	if err := running.SetLogin(m.SSHUser, keys); err != nil {
		f.Say("giving %s its keys: %v", m.ID, err)
	}
	return true
}
