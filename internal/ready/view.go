package ready

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/dynamic/dynamiclister"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	admissionlisters "k8s.io/client-go/listers/admissionregistration/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// A view is a cache of the cluster's objects. However often the gates
// read it, the API server sends each object once and then its changes.
type view struct {
	nodes        corelisters.NodeLister
	pods         corelisters.PodLister
	deployments  appslisters.DeploymentLister
	daemonSets   appslisters.DaemonSetLister
	statefulSets appslisters.StatefulSetLister
	slices       discoverylisters.EndpointSliceLister
	validating   admissionlisters.ValidatingWebhookConfigurationLister
	mutating     admissionlisters.MutatingWebhookConfigurationLister
	apiServices  dynamiclister.Lister

	synced []cache.InformerSynced
}

func watch(ctx context.Context, client kubernetes.Interface, dyn dynamic.Interface) *view {
	everywhere := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(slim))
	system := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(metav1.NamespaceSystem))
	admission := everywhere.Admissionregistration().V1()
	apps := system.Apps().V1()
	v := &view{}
	v.pods = start(ctx, v, everywhere.Core().V1().Pods())
	v.deployments, v.daemonSets, v.statefulSets = start(ctx, v, apps.Deployments()), start(ctx, v, apps.DaemonSets()), start(ctx, v, apps.StatefulSets())
	v.slices = start(ctx, v, everywhere.Discovery().V1().EndpointSlices())
	v.validating, v.mutating = start(ctx, v, admission.ValidatingWebhookConfigurations()), start(ctx, v, admission.MutatingWebhookConfigurations())

	resource := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	apiServices := dynamicinformer.NewFilteredDynamicInformer(dyn, resource, metav1.NamespaceAll, 0, nil, nil)
	start(ctx, v, apiServices)
	v.apiServices = dynamiclister.New(apiServices.Informer().GetIndexer(), resource)
	return v
}

// start runs an informer without a logger, which a factory's Start cannot do. A watch that breaks is retried, and the api gate reports why.
func start[Lister any](ctx context.Context, v *view, source interface {
	Informer() cache.SharedIndexInformer
	Lister() Lister
},
) Lister {
	informer := source.Informer()
	kube.RunWatch(ctx, informer)
	v.synced = append(v.synced, informer.HasSynced)
	return source.Lister()
}

// all returns a lister's objects in no order.
func all[T any](lister interface {
	List(labels.Selector) ([]T, error)
}) []T {
	objects, _ := lister.List(labels.Everything()) // A cache in memory has no errors.
	return objects
}

// current returns the view once it has been filled.
func (c *checker) current(ctx context.Context) (*view, error) {
	v := *c.view()
	return &v, poll.For(ctx, time.Minute, 20*time.Millisecond, func(context.Context) error {
		nodes := c.Nodes()
		v.nodes = corelisters.NewNodeLister(nodes.GetIndexer())
		if !nodes.HasSynced() || slices.ContainsFunc(v.synced, func(synced cache.InformerSynced) bool { return !synced() }) {
			return errors.New("the API server has not listed the cluster's objects")
		}
		return nil
	})
}

// slim drops the unused fields of pods, of which there may be thousands.
func slim(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields, pod.Annotations, pod.OwnerReferences = nil, nil, nil
		pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, PriorityClassName: pod.Spec.PriorityClassName}
	}
	return object, nil
}
