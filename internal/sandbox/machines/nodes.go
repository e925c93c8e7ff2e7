package machines

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// isFaultTarget reports whether m is the one worker that node faults affect.
func isFaultTarget(m machine, members []machine) bool {
	return m.Role == "node" && len(members) > 0 && m.ID == members[len(members)-1].ID
}

// A node is a machine that has joined, with the spec of its Node.
type node struct {
	machine
	spec corev1.NodeSpec
}

// syncNodes removes the Nodes of machines that are gone, registers the members that are due to join, and returns all
// the members that are nodes. Like a kubelet, a machine registers only once: on GCE, kops deletes a Node before its machine.
func (c *cluster) syncNodes(ctx context.Context, members []machine) ([]node, error) {
	api := c.client.CoreV1().Nodes()
	list, err := api.List(ctx, metav1.ListOptions{ResourceVersion: c.lastNode, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	specs := map[string]corev1.NodeSpec{}
	for _, n := range list.Items {
		id := n.Annotations[bootAnnotation]
		if i := slices.IndexFunc(members, func(m machine) bool { return m.BootID == id }); i >= 0 {
			specs[id], c.registered[id] = n.Spec, true
			if err := c.syncReadiness(ctx, &n, c.readiness(members[i], members)); err != nil {
				return nil, err
			}
		} else if n.Labels[groupLabel] != "" {
			if err := api.Delete(ctx, n.Name, metav1.DeleteOptions{}); err != nil {
				return nil, fmt.Errorf("removing a node: %w", err)
			}
		}
	}
	var nodes []node
	for _, m := range members {
		if !c.registered[m.BootID] && c.mayJoin(m, members) {
			object := m.node(c.kubeletVersion(m), c.readiness(m, members))
			if m.onAWS() && m.Role == "node" && c.fleet.Faults.Names(fault.MachineReclaimed) {
				object.Labels[spotLabel] = "true"
			}
			if running := c.real[m.BootID]; running != nil {
				running.leaveToKubelet(object)
			}
			created, err := api.Create(ctx, object, metav1.CreateOptions{})
			if err != nil {
				return nil, fmt.Errorf("registering a node: %w", err)
			}
			specs[m.BootID], c.registered[m.BootID], c.lastNode = created.Spec, true, created.ResourceVersion
		}
		if spec, joined := specs[m.BootID]; joined {
			nodes = append(nodes, node{m, spec})
		}
	}
	return nodes, nil
}

// mayJoin reports whether a machine is due to register. On the control plane, a kubelet uses its own machine's API server.
func (c *cluster) mayJoin(m machine, members []machine) bool {
	wait := c.fleet.Timeline.Joined
	due := c.due(wait * time.Duration(slices.IndexFunc(members, m.is)+1) / time.Duration(len(members)))
	if c.isReplacement(m) {
		due = time.Since(c.replacements[m.BootID]) >= wait
	}
	if !due || c.versions[m.ConfigHash] == "" || m.isControlPlane() && !c.serves(m) {
		return false
	}
	return !isFaultTarget(m, members) || firstFault(workerFaults, c.fleet.Faults.Trigger) == ""
}

// The messages of a kubelet that is not ready.
const (
	noNetwork = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady " +
		"message:Network plugin returns error: cni plugin not initialized"
	noRuntime    = "container runtime is down"
	shuttingDown = "node is shutting down"
)

// readiness returns the condition that a machine's kubelet reports.
func (c *cluster) readiness(m machine, members []machine) corev1.NodeCondition {
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}
	switch {
	case c.fleet.Faults.Trigger(fault.CNICrashes):
		ready.Message = noNetwork
	case m.BootID == c.reclaimed && m.onGCE():
		ready.Message = shuttingDown
	case isFaultTarget(m, members) && c.fleet.Faults.Trigger(fault.NodeNotReady):
		ready.Message = noRuntime
	default:
		return ready
	}
	ready.Status, ready.Reason = corev1.ConditionFalse, "KubeletNotReady"
	return ready
}

// syncReadiness updates a Node when a fault begins or clears. It leaves a condition that a test has set for another reason.
func (c *cluster) syncReadiness(ctx context.Context, n *corev1.Node, ready corev1.NodeCondition) error {
	i := slices.IndexFunc(n.Status.Conditions, func(old corev1.NodeCondition) bool { return old.Type == corev1.NodeReady })
	if c.fleet.RealNodes || i < 0 {
		return nil
	}
	old := n.Status.Conditions[i].Message
	if old == ready.Message || ready.Message == "" && !slices.Contains([]string{noNetwork, noRuntime}, old) {
		return nil
	}
	n.Status.Conditions[i] = ready
	if _, err := c.client.CoreV1().Nodes().UpdateStatus(ctx, n, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("updating a node's condition: %w", err)
	}
	return nil
}

const groupLabel = "kops.k8s.io/instancegroup"

// bootAnnotation has a Node's BootID. A real kubelet reports that of the host.
const bootAnnotation = "sandbox.example/boot-id"

func (m machine) node(version string, ready corev1.NodeCondition) *corev1.Node {
	arch := m.arch()
	capacity := corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("4Gi"), "pods": resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.ID, Annotations: map[string]string{bootAnnotation: m.BootID}, Labels: map[string]string{
			"node-role.kubernetes.io/" + m.Role: "", groupLabel: m.Group,
			corev1.LabelHostname: m.ID, corev1.LabelOSStable: "linux", corev1.LabelArchStable: arch,
			corev1.LabelTopologyZone: m.Zone, corev1.LabelTopologyRegion: m.Region,
		}},
		Spec: corev1.NodeSpec{ProviderID: m.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			NodeInfo:        corev1.NodeSystemInfo{KubeletVersion: "v" + version, BootID: m.BootID, Architecture: arch, OperatingSystem: "linux"},
			Conditions:      []corev1.NodeCondition{ready},
		},
	}
	if m.PublicIP != "" {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: m.PublicIP})
	}
	if m.Role != "node" {
		node.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/" + m.Role, Effect: corev1.TaintEffectNoSchedule}}
	}
	return node
}

// syncCertificateRequest keeps a request pending for as long as a kubelet lacks its certificate.
func (c *cluster) syncCertificateRequest(ctx context.Context, members []machine) error {
	const name = "csr-serving"
	api := c.client.CertificatesV1().CertificateSigningRequests()
	return c.keep(name, c.fleet.Faults.Trigger(fault.KubeletNoCert), func() error {
		_, key, err := ed25519.GenerateKey(nil)
		if err != nil {
			return err
		}
		subject := pkix.Name{CommonName: "system:node:" + members[len(members)-1].ID, Organization: []string{"system:nodes"}}
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
		if err != nil {
			return err
		}
		return create(ctx, api, &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				SignerName: certificatesv1.KubeletServingSignerName,
				Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
				Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
			},
		})
	}, func() error { return api.Delete(ctx, name, metav1.DeleteOptions{}) })
}
