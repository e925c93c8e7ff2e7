package machines

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// keep calls add or remove if the named object's installed state differs from wanted.
func (c *cluster) keep(name string, wanted bool, add, remove func() error) error {
	if c.installed[name] == wanted {
		return nil
	}
	change := add
	if !wanted {
		change = remove
	}
	if err := change(); err != nil && (wanted || !apierrors.IsNotFound(err)) {
		return fmt.Errorf("setting up %s: %w", name, err)
	}
	c.installed[name] = wanted
	return nil
}

type creator[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}

func create[T any](ctx context.Context, api creator[T], object T) error {
	if _, err := api.Create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func podTemplate(app, priority string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"k8s-app": app}},
		Spec: corev1.PodSpec{
			PriorityClassName: priority,
			Tolerations:       []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers:        []corev1.Container{{Name: app, Image: "registry.example/" + app + ":sandbox"}},
		},
	}
}

func (c *cluster) deployments() []string { return []string{"coredns", c.dnsAddOn} }

// syncAddOns installs fakes of kops' add-ons, and the broken add-ons that faults need.
func (c *cluster) syncAddOns(ctx context.Context) error {
	faults := c.fleet.Faults
	unreachable := faults.Trigger(fault.WebhookUnreachable)
	return errors.Join(
		c.keep("add-ons", true, func() error { return c.addWorkloads(ctx) }, nil),
		c.keep("webhook", unreachable || faults.Trigger(fault.WebhookNoEndpoints),
			func() error { return c.addWebhook(ctx, unreachable) },
			func() error {
				return c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, "policy", metav1.DeleteOptions{})
			}),
		c.keep("APIService", faults.Trigger(fault.APIServiceDown),
			func() error {
				return errors.Join(c.addService(ctx, "metrics-server"),
					c.client.Discovery().RESTClient().Post().AbsPath(apiServices).SetHeader("Content-Type", "application/json").Body([]byte(metricsAPI)).Do(ctx).Error())
			},
			func() error {
				return c.client.Discovery().RESTClient().Delete().AbsPath(apiServices, "v1beta1.metrics.k8s.io").Do(ctx).Error()
			}))
}

const (
	apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	metricsAPI  = `{"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": {"group": "metrics.k8s.io", "version": "v1beta1",
		"groupPriorityMinimum": 100, "versionPriority": 100, "insecureSkipTLSVerify": true,
		"service": {"namespace": "kube-system", "name": "metrics-server"}}}`
)

func (c *cluster) addWorkloads(ctx context.Context) error {
	apps := c.client.AppsV1()
	cni := podTemplate("cni", "system-node-critical")
	errs := []error{
		// The API server rejects pods until this service account exists, and their controllers then back off.
		create(ctx, c.client.CoreV1().ServiceAccounts(metav1.NamespaceSystem), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}),
		create(ctx, apps.DaemonSets(metav1.NamespaceSystem), &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: "cni"},
			Spec:       appsv1.DaemonSetSpec{Selector: metav1.SetAsLabelSelector(cni.Labels), Template: cni},
		}),
	}
	for _, app := range c.deployments() {
		pod := podTemplate(app, "system-cluster-critical")
		errs = append(errs, create(ctx, apps.Deployments(metav1.NamespaceSystem), &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: app},
			Spec:       appsv1.DeploymentSpec{Selector: metav1.SetAsLabelSelector(pod.Labels), Template: pod},
		}))
	}
	return errors.Join(errs...)
}

func (c *cluster) addService(ctx context.Context, name string) error {
	return create(ctx, c.client.CoreV1().Services(metav1.NamespaceSystem), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443}}},
	})
}

// addWebhook adds an admission webhook for PodTemplates, which nothing else in the sandbox creates.
func (c *cluster) addWebhook(ctx context.Context, withEndpoint bool) error {
	const service = "policy-webhook"
	errs := []error{c.addService(ctx, service)}
	if withEndpoint {
		errs = append(errs, create(ctx, c.client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem), &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			AddressType: discoveryv1.AddressTypeIPv4,
			Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(443))}},
			// The sandbox has no route to this address.
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"203.0.113.9"}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
		}))
	}
	return errors.Join(append(errs, create(ctx, c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "policy"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "policy.sandbox.example", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceSystem, Name: service}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"}},
			}},
		}},
	}))...)
}
