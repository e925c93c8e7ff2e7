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
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// cached lets the API server answer a list from memory.
var cached = metav1.ListOptions{ResourceVersion: "0"}

// isFaultTarget reports whether m is the one worker that node faults affect.
func isFaultTarget(m machine, members []machine) bool {
	return m.Role == "node" && len(members) > 0 && m.ID == members[len(members)-1].ID
}

// syncNodes registers the members that are due to join, and returns all the members that are nodes.
func (c *cluster) syncNodes(ctx context.Context, members []machine) ([]machine, error) {
	api := c.client.CoreV1().Nodes()
	nodes, err := api.List(ctx, cached)
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if node.Labels[groupLabel] != "" && !slices.ContainsFunc(members, func(m machine) bool { return m.ID == node.Name }) {
			if err := api.Delete(ctx, node.Name, metav1.DeleteOptions{}); err != nil {
				return nil, fmt.Errorf("removing a node: %w", err)
			}
		}
	}
	var joined []machine
	for i, m := range members {
		if !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == m.ID }) {
			turn := c.fleet.Timeline.Joined * time.Duration(i+1) / time.Duration(len(members))
			if !c.due(turn) || isFaultTarget(m, members) && c.fleet.Faults.Trigger(fault.NodeNeverJoins) {
				continue
			}
			if _, err := api.Create(ctx, m.node(), metav1.CreateOptions{}); err != nil {
				return nil, fmt.Errorf("registering a node: %w", err)
			}
		}
		joined = append(joined, m)
	}
	return joined, nil
}

const groupLabel = "kops.k8s.io/instancegroup"

func (m machine) node() *corev1.Node {
	arch := "amd64"
	if m.Arch == "arm64" {
		arch = "arm64"
	}
	capacity := corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("4Gi"), "pods": resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.ID, Labels: map[string]string{
			"node-role.kubernetes.io/" + m.Role: "", groupLabel: m.Group,
			corev1.LabelHostname: m.ID, corev1.LabelOSStable: "linux", corev1.LabelArchStable: arch,
			corev1.LabelTopologyZone: m.Zone, corev1.LabelTopologyRegion: m.Region,
		}},
		Spec: corev1.NodeSpec{ProviderID: m.ProviderID},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			NodeInfo:        corev1.NodeSystemInfo{KubeletVersion: "v" + tools.KubernetesVersion, Architecture: arch, OperatingSystem: "linux"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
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
