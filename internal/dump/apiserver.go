package dump

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const connectLimit = 5 * time.Second

type apiServer struct {
	kubernetes.Interface
	config     *rest.Config
	kubeconfig string
}

// connect reaches the API server by its name, or else by a control-plane machine's address.
func (d *dumper) connect(ctx context.Context) (*apiServer, error) {
	config, err := kube.ClusterConfig(d.Kubeconfig, d.Kops.Cluster)
	if err != nil {
		return nil, err
	}
	api, err := d.tryName(ctx, config)
	if err == nil {
		return api, nil
	}
	if d.Cloud != nil {
		addresses, _ := d.Cloud.ControlPlaneAddresses(ctx) // The first error is the one to report.
		for _, address := range addresses {
			if api, err := d.try(ctx, kube.At(config, address)); err == nil {
				return api, nil
			}
		}
	}
	return nil, fmt.Errorf("the API server does not answer: %w", err)
}

func (d *dumper) tryName(ctx context.Context, config *rest.Config) (*apiServer, error) {
	if d.AvoidsName {
		return nil, errors.New("its name may not be published yet")
	}
	return d.try(ctx, config)
}

func (d *dumper) try(ctx context.Context, config *rest.Config) (*apiServer, error) {
	ctx, cancel := poll.Within(ctx, connectLimit)
	defer cancel()
	// This call's older connections may outlive the server's load balancer. kops needs a new one, and would then wait
	// and dump nothing.
	config = kube.WithOwnConnections(config)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	_, err = kube.Get(ctx, client.Discovery().RESTClient(), "/version")
	return &apiServer{client, config, d.Kubeconfig}, err
}

// writeKubeconfig writes a copy of the kubeconfig that leads to the address that works.
func (a *apiServer) writeKubeconfig(path, cluster string) error {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: a.kubeconfig}).Load()
	if err != nil {
		return err
	}
	c := config.Contexts[kube.ContextOf(config, cluster)]
	if c != nil && config.Clusters[c.Cluster] != nil {
		config.Contexts[cluster] = c // kops looks for this name.
		config.Clusters[c.Cluster].Server, config.Clusters[c.Cluster].TLSServerName = a.config.Host, a.config.ServerName
	}
	return clientcmd.WriteToFile(*config, path)
}

type lister[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
}

// each visits a list a page at a time, so that memory does not grow with the cluster.
func each[List, Item runtime.Object](ctx context.Context, api lister[List], visit func(Item) error) error {
	pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, o) })
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if item, ok := object.(Item); ok {
			return visit(item)
		}
		return nil
	})
}

// learnSecrets makes the cluster's Secrets known, to be masked wherever a log repeats them. It leaves time for the dump.
func (d *dumper) learnSecrets(ctx context.Context) {
	api, err := d.api()
	if err != nil {
		return
	}
	ctx, cancel := poll.Within(ctx, halfOfTimeLeft(ctx))
	defer cancel()
	if err := kube.LearnSecrets(ctx, api.config); err != nil {
		klog.Warningf("the dump masks only the Secrets that could be read: %v", err)
	}
}
