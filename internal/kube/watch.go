package kube

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// pageSize bounds the whole objects that a watch holds at once.
const pageSize = 250

// A Resource is a typed client of one kind of object.
type Resource[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// NewWatch returns an informer that stores slim(object) in place of each object. Unlike client-go's own, it lists in pages
// and slims each page at once, so its memory does not peak in a large cluster. RunWatch starts it.
func NewWatch[List, Item runtime.Object](resource Resource[List], example Item, slim func(Item) runtime.Object) cache.SharedIndexInformer {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// With a resource version, the API server may ignore the limit.
		page, err := resource.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: options.Continue})
		if apierrors.IsResourceExpired(err) {
			// The caller would ask again without a limit, and take one page for the whole list.
			return nil, errors.New("the listing took too long")
		}
		if err != nil {
			return nil, err
		}
		header, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		slimmed := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: header.GetResourceVersion(), Continue: header.GetContinue()}}
		return slimmed, meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
			if item, ok := object.(Item); ok {
				slimmed.Items = append(slimmed.Items, slim(item))
			}
			return nil
		})
	}
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: resource.Watch}, example, 0, nil)
	_ = informer.SetTransform(func(object any) (any, error) { // It fails only after the start.
		if item, ok := object.(Item); ok {
			return slim(item), nil
		}
		return object, nil
	})
	return informer
}

// RunWatch runs an informer in the background until ctx ends. It logs nothing, and retries a watch that breaks.
func RunWatch(ctx context.Context, informer cache.SharedIndexInformer) {
	go informer.RunWithContext(klog.NewContext(ctx, klog.Logger{}))
}

// NewNodeWatch returns the watch of the Nodes that the gates and the monitor read.
func NewNodeWatch(client kubernetes.Interface) cache.SharedIndexInformer {
	return NewWatch(client.CoreV1().Nodes(), &corev1.Node{}, func(node *corev1.Node) runtime.Object {
		node.ManagedFields, node.Annotations = nil, nil
		node.Status = corev1.NodeStatus{Conditions: node.Status.Conditions}
		return node
	})
}
