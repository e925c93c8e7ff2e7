package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// secretsPerPage bounds the memory of a listing, since a Secret may have 1 MiB.
	secretsPerPage = 100
	pageLimit      = 10 * time.Second
	// watchPause is the time between the end of a watch and the next listing.
	watchPause = 5 * time.Second
)

// LearnSecrets makes the values of all the cluster's Secrets known to package redact.
func LearnSecrets(ctx context.Context, config *rest.Config) error {
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("making a client for the cluster: %w", err)
	}
	_, err = listSecrets(ctx, client.RESTClient())
	return err
}

// A SecretWatch keeps a cluster's Secrets known to package redact. The zero value watches nothing.
type SecretWatch struct {
	cluster *rest.Config
	stop    func()
}

// Start learns the Secrets, and goes on learning new ones until Stop or the next Start.
func (w *SecretWatch) Start(ctx context.Context, cluster *rest.Config) {
	w.Stop()
	stop, err := watchSecrets(ctx, cluster)
	w.cluster, w.stop = cluster, stop
	if err != nil && ctx.Err() == nil {
		klog.Warningf("the cluster's Secrets are masked only once they can be read: %s", step.OneLine(err.Error()))
	}
}

// CatchUp lists the Secrets again, since the watch may lag.
func (w SecretWatch) CatchUp(ctx context.Context) {
	if w.cluster != nil {
		_ = LearnSecrets(ctx, w.cluster) // The watch has had nearly all of them.
	}
}

// Stop ends the watch.
func (w SecretWatch) Stop() {
	if w.stop != nil {
		w.stop()
	}
}

// watchSecrets is LearnSecrets that then learns each new value in the background, until stop is called. It does so
// even after an error. ctx limits only the first listing.
func watchSecrets(ctx context.Context, config *rest.Config) (stop func(), err error) {
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return func() {}, fmt.Errorf("making a client for the cluster: %w", err)
	}
	version, err := listSecrets(ctx, client.RESTClient())
	// client-go would log each broken connection, of which deleting the cluster makes one.
	watching, stop := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.New(nil)))
	go func() {
		for {
			followSecrets(watching, client.RESTClient(), version)
			if poll.Sleep(watching, watchPause) != nil {
				return
			}
			version, _ = listSecrets(watching, client.RESTClient()) // The next round tries again.
		}
	}()
	return stop, err
}

func secretsRequest(client rest.Interface, options metav1.ListOptions) *rest.Request {
	return client.Get().Resource("secrets").VersionedParams(&options, scheme.ParameterCodec).MaxRetries(0)
}

// listSecrets returns the resource version to watch from, or "" with an error.
func listSecrets(ctx context.Context, client rest.Interface) (version string, err error) {
	options := metav1.ListOptions{Limit: secretsPerPage}
	for {
		var page corev1.SecretList
		asking, cancel := poll.Within(ctx, pageLimit)
		err := secretsRequest(client, options).Do(asking).Into(&page)
		cancel()
		if err != nil {
			return "", fmt.Errorf("listing the cluster's Secrets: %w", err)
		}
		for i := range page.Items {
			learnSecret(&page.Items[i])
		}
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
		options.Continue = page.Continue
	}
}

// followSecrets returns when the watch ends, or at once if there is no version to start from.
func followSecrets(ctx context.Context, client rest.Interface, version string) {
	if version == "" {
		return
	}
	changes, err := secretsRequest(client, metav1.ListOptions{Watch: true, ResourceVersion: version}).Watch(ctx)
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if secret, ok := change.Object.(*corev1.Secret); ok {
			learnSecret(secret)
		}
	}
}

func learnSecret(secret *corev1.Secret) {
	for key, value := range secret.Data {
		if text := string(value); text != secret.Namespace && text != secret.Name {
			redact.AddEntry(key, value)
		}
	}
}

// learnCredentials makes the key, the token and the password of a kubeconfig's user known to package redact.
func learnCredentials(config *rest.Config) {
	redact.Add(string(config.KeyData), config.BearerToken, config.Password)
	redact.AddFile(config.KeyFile)
}
