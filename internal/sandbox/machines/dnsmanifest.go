package machines

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

const (
	externalDNS   = "external-dns"
	dnsController = "dns-controller"

	// A pod with these annotations asks for a name with its machine's public or private address.
	publicName  = "dns.alpha.kubernetes.io/external"
	privateName = "dns.alpha.kubernetes.io/internal"
)

// A dnsSpec has the fields of a cluster's spec that decide who publishes which names.
type dnsSpec struct {
	ExternalDNS       struct{ Provider string }
	Topology          struct{ DNS struct{ Type string } }
	MasterPublicName  string
	NonMasqueradeCIDR string
	API               struct {
		DNS          *struct{}
		LoadBalancer struct{ UseForInternalAPI bool }
	}
}

// readDNS reads from the state store which DNS add-on the cluster has, and what it should publish.
func (c *cluster) readDNS(ctx context.Context) error {
	var config struct{ Spec dnsSpec }
	if err := c.read(ctx, "config", &config); err != nil {
		return err
	}
	spec := config.Spec
	c.dnsWritten = spec.Topology.DNS.Type == "None" || strings.HasSuffix(c.name, ".k8s.local") // There is nothing to write.
	c.dnsAddOn = dnsController
	if spec.ExternalDNS.Provider == externalDNS {
		c.dnsAddOn = externalDNS
	}
	c.podNames = spec.podNames(c.name)

	// The Nodes have no IPv6 addresses. On GCE the add-ons need a metadata server, and on DigitalOcean a Secret.
	needsIPv6 := strings.Contains(spec.NonMasqueradeCIDR, ":") || c.fleet.Faults.Has(fault.DNSOnlyAAAA)
	hasAddOn := !c.dnsWritten && spec.ExternalDNS.Provider != "none"
	if !c.fleet.RealDNS || !hasAddOn || needsIPv6 || !c.first.onAWS() {
		return nil
	}
	objects, err := c.readAddOn(ctx, c.dnsAddOn+".addons.k8s.io")
	if err != nil {
		return err
	}
	c.realDNS = &realAddOn{manifest: objects}
	return nil
}

// podNames returns the annotations that nodeup and kops' manifests give each program's pod.
func (spec dnsSpec) podNames(cluster string) map[string]map[string]string {
	api := map[string]string{}
	if spec.API.DNS != nil {
		api[publicName] = cmp.Or(spec.MasterPublicName, "api."+cluster)
	}
	if !spec.API.LoadBalancer.UseForInternalAPI {
		api[privateName] = "api.internal." + cluster
	}
	return map[string]map[string]string{"kube-apiserver": api, "kops-controller": {privateName: "kops-controller.internal." + cluster}}
}

// readAddOn returns the objects of an add-on in the cluster's bootstrap channel.
func (c *cluster) readAddOn(ctx context.Context, name string) ([]runtime.Object, error) {
	var channel struct {
		Spec struct {
			Addons []struct{ Name, Manifest string }
		}
	}
	if err := c.read(ctx, "addons/bootstrap-channel.yaml", &channel); err != nil {
		return nil, err
	}
	for _, addOn := range channel.Spec.Addons {
		if addOn.Name != name {
			continue
		}
		manifest, err := c.readFile(ctx, "addons/"+addOn.Manifest)
		if err != nil {
			return nil, err
		}
		return decodeManifest(manifest)
	}
	return nil, fmt.Errorf("the bootstrap channel has no add-on %s", name)
}

func decodeManifest(manifest []byte) ([]runtime.Object, error) {
	var objects []runtime.Object
	documents := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		var document json.RawMessage
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("parsing a manifest: %w", err)
		}
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("decoding a manifest's object: %w", err)
		}
		objects = append(objects, object)
	}
}

// addDNSAddOn creates the add-on's Deployment and, for the real add-on, its account and its rights.
func (c *cluster) addDNSAddOn(ctx context.Context) error {
	if c.realDNS == nil {
		return c.addDeployment(ctx, metav1.NamespaceSystem, podTemplate(c.dnsAddOn, "system-cluster-critical"))
	}
	var errs []error
	var pod corev1.PodTemplateSpec
	for _, object := range c.realDNS.manifest {
		switch o := object.(type) {
		case *corev1.ServiceAccount:
			errs = append(errs, create(ctx, c.client.CoreV1().ServiceAccounts(o.Namespace), o))
		case *rbacv1.ClusterRole:
			errs = append(errs, create(ctx, c.client.RbacV1().ClusterRoles(), o))
		case *rbacv1.ClusterRoleBinding:
			errs = append(errs, create(ctx, c.client.RbacV1().ClusterRoleBindings(), o))
		case *appsv1.Deployment:
			pod = c.dnsAddOnPod(o.Spec.Template.Spec)
		}
	}
	// The Deployment comes last, since its pod is refused until the account exists.
	return errors.Join(append(errs, c.addDeployment(ctx, metav1.NamespaceSystem, pod))...)
}

// dnsAddOnPod has what the program gets from kops' manifest. Its image is one of the sandbox's, and it has no probes.
func (c *cluster) dnsAddOnPod(written corev1.PodSpec) corev1.PodTemplateSpec {
	pod := c.controlPlanePod(c.dnsAddOn)
	pod.Spec.ServiceAccountName = cmp.Or(written.ServiceAccountName, written.DeprecatedServiceAccount)
	pod.Spec.Volumes = written.Volumes
	from, to := written.Containers[0], &pod.Spec.Containers[0]
	to.Args, to.Env, to.VolumeMounts = from.Args, from.Env, from.VolumeMounts
	if c.fleet.RealNodes {
		showLog(&pod.Spec)
	}
	return pod
}
