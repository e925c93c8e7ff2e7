package machines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines/bootlog"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/realnode"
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
			Containers:        []corev1.Container{{Name: app, Image: realnode.StandInRegistry + "/" + app + ":sandbox"}},
		},
	}
}

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// controlPlanePod is a program that runs in the network of a control-plane machine, with the host names that it publishes.
func (c *cluster) controlPlanePod(app string) corev1.PodTemplateSpec {
	pod := podTemplate(app, "system-cluster-critical")
	pod.Annotations = maps.Clone(c.podNames[app])
	pod.Spec.HostNetwork = true
	pod.Spec.NodeSelector = map[string]string{controlPlaneLabel: ""}
	return pod
}

// staticPod is one of staticPods, as its manifest on a machine would have it.
func (c *cluster) staticPod(app string) *corev1.Pod {
	template := c.controlPlanePod(app)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace, pod.Spec.NodeSelector = app, metav1.NamespaceSystem, nil
	return pod
}

func (c *cluster) deployments() []string { return []string{"coredns", c.dnsAddOn} }

// controllers are the DaemonSets that run on the control plane.
func (c *cluster) controllers() []string {
	if !c.first.onAWS() {
		return []string{"kops-controller", "cloud-controller-manager"}
	}
	return []string{"kops-controller", "aws-cloud-controller-manager"}
}

// syncAddOns installs fakes of kops' add-ons, and the broken add-ons that faults need.
func (c *cluster) syncAddOns(ctx context.Context) error {
	return errors.Join(
		c.keep("add-ons", true, func() error { return c.addWorkloads(ctx) }, nil),
		c.syncWebhooks(ctx),
		c.keep("APIService", c.fleet.Faults.Trigger(fault.APIServiceDown),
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
	cni := podTemplate(bootlog.CNI, "system-node-critical")
	cni.Spec.Containers[0].Name = "cilium-agent"
	errs := []error{c.addServiceAccount(ctx, metav1.NamespaceSystem), c.addDaemonSet(ctx, cni)}
	for _, app := range c.controllers() {
		errs = append(errs, c.addDaemonSet(ctx, c.controlPlanePod(app)))
	}
	errs = append(errs, c.addCoreDNS(ctx), c.addDNSAddOn(ctx))
	return errors.Join(errs...)
}

// addServiceAccount adds the default one. The API server rejects pods until it exists, and their controllers then back off.
func (c *cluster) addServiceAccount(ctx context.Context, namespace string) error {
	return create(ctx, c.client.CoreV1().ServiceAccounts(namespace), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
}

func (c *cluster) addDeployment(ctx context.Context, namespace string, pod corev1.PodTemplateSpec) error {
	return create(ctx, c.client.AppsV1().Deployments(namespace), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Labels["k8s-app"]},
		Spec:       appsv1.DeploymentSpec{Selector: metav1.SetAsLabelSelector(pod.Labels), Template: pod},
	})
}

func (c *cluster) addDaemonSet(ctx context.Context, pod corev1.PodTemplateSpec) error {
	return create(ctx, c.client.AppsV1().DaemonSets(metav1.NamespaceSystem), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Labels["k8s-app"]},
		Spec:       appsv1.DaemonSetSpec{Selector: metav1.SetAsLabelSelector(pod.Labels), Template: pod},
	})
}

func (c *cluster) addService(ctx context.Context, name string) error {
	return create(ctx, c.client.CoreV1().Services(metav1.NamespaceSystem), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443}}},
	})
}

// syncBudget keeps a pod on a worker under a budget that allows no disruption, for as long as that fault lasts.
func (c *cluster) syncBudget(ctx context.Context, nodes []node) error {
	const app, namespace = "guarded", metav1.NamespaceDefault
	// The fault's duration starts with the drain of a worker.
	holds := c.fleet.Faults.Has
	if slices.ContainsFunc(nodes, func(n node) bool { return n.Role == "node" && n.spec.Unschedulable }) {
		holds = c.fleet.Faults.Trigger
	}
	budgets := c.client.PolicyV1().PodDisruptionBudgets(namespace)
	return c.keep(app, holds(fault.DrainBlocked), func() error {
		pod := podTemplate(app, "")
		pod.Spec.Tolerations = nil
		return errors.Join(c.addServiceAccount(ctx, namespace), c.addDeployment(ctx, namespace, pod), create(ctx, budgets, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: metav1.SetAsLabelSelector(pod.Labels), MinAvailable: new(intstr.FromInt32(1))},
		}))
	}, func() error { return budgets.Delete(ctx, app, metav1.DeleteOptions{}) })
}
