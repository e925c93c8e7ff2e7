package ready

import (
	"context"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// A view is the cluster as watches have brought it. However often the gates
// look, the API server sends each object once and then its changes.
type view struct {
	nodes        store[*corev1.Node]
	pods         store[*corev1.Pod]
	deployments  store[*appsv1.Deployment]
	daemonSets   store[*appsv1.DaemonSet]
	statefulSets store[*appsv1.StatefulSet]
	slices       store[*discoveryv1.EndpointSlice]
	validating   store[*admissionv1.ValidatingWebhookConfiguration]
	mutating     store[*admissionv1.MutatingWebhookConfiguration]
	apiServices  store[*unstructured.Unstructured]

	synced []cache.InformerSynced
}

func watch(ctx context.Context, client kubernetes.Interface, dyn dynamic.Interface) *view {
	// A watch that breaks is retried, and the api gate tells why.
	ctx = klog.NewContext(ctx, klog.Logger{})
	const system = metav1.NamespaceSystem
	v := &view{}
	v.nodes = follow(ctx, v, client.CoreV1().Nodes(), &corev1.Node{})
	v.pods = follow(ctx, v, client.CoreV1().Pods(""), &corev1.Pod{})
	v.deployments = follow(ctx, v, client.AppsV1().Deployments(system), &appsv1.Deployment{})
	v.daemonSets = follow(ctx, v, client.AppsV1().DaemonSets(system), &appsv1.DaemonSet{})
	v.statefulSets = follow(ctx, v, client.AppsV1().StatefulSets(system), &appsv1.StatefulSet{})
	v.slices = follow(ctx, v, client.DiscoveryV1().EndpointSlices(""), &discoveryv1.EndpointSlice{})
	v.validating = follow(ctx, v, client.AdmissionregistrationV1().ValidatingWebhookConfigurations(), &admissionv1.ValidatingWebhookConfiguration{})
	v.mutating = follow(ctx, v, client.AdmissionregistrationV1().MutatingWebhookConfigurations(), &admissionv1.MutatingWebhookConfiguration{})
	v.apiServices = follow(ctx, v, dyn.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}), &unstructured.Unstructured{})
	return v
}

// current returns the view once it has been filled.
func (c *checker) current(ctx context.Context) (*view, error) {
	v := c.view()
	return v, poll.For(ctx, time.Minute, 20*time.Millisecond, func(context.Context) error {
		if slices.ContainsFunc(v.synced, func(synced cache.InformerSynced) bool { return !synced() }) {
			return errors.New("the API server has not listed the cluster's objects")
		}
		return nil
	})
}

type watchable[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

type store[T metav1.Object] struct{ cache.Store }

func follow[List runtime.Object, T interface {
	runtime.Object
	metav1.Object
}](ctx context.Context, v *view, api watchable[List], example T) store[T] {
	objects, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: example, Handler: cache.ResourceEventHandlerFuncs{}, Transform: slim,
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, o) },
			WatchFuncWithContext: api.Watch,
		},
	})
	go informer.RunWithContext(ctx)
	v.synced = append(v.synced, informer.HasSynced)
	return store[T]{objects}
}

// all returns the objects in no order.
func (s store[T]) all() []T {
	var objects []T
	for _, item := range s.List() {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func (s store[T]) get(key string) (T, bool) {
	item, _, _ := s.GetByKey(key) // A store in memory has no errors.
	object, ok := item.(T)
	return object, ok
}

// slim drops the bulk of the objects that there are thousands of.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		o.ManagedFields, o.Annotations = nil, nil
		o.Status = corev1.NodeStatus{Conditions: o.Status.Conditions}
	case *corev1.Pod:
		o.ManagedFields, o.Annotations, o.OwnerReferences = nil, nil, nil
		o.Spec = corev1.PodSpec{NodeName: o.Spec.NodeName, PriorityClassName: o.Spec.PriorityClassName}
	}
	return object, nil
}
