// Package kube connects to a cluster's API server.
package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// Config reads a context of a kubeconfig file. An empty name means the current one. Its credentials are masked from then on.
func Config(kubeconfig, name string) (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig %s: %w", kubeconfig, err)
	}
	learnCredentials(config)
	// Callers bound their own requests in flight.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
}

// ClusterConfig is Config for a cluster's context, which a command may have renamed.
func ClusterConfig(kubeconfig, cluster string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig %s: %w", kubeconfig, err)
	}
	return Config(kubeconfig, cmp.Or(ContextOf(file, cluster), cluster))
}

// Host returns the name or address in the server's URL.
func Host(config *rest.Config) string {
	server, err := url.Parse(config.Host)
	if err != nil {
		return ""
	}
	return server.Hostname()
}

// At returns config for reaching the same server at another address. Its certificate is still checked, against the usual name.
func At(config *rest.Config, address string) *rest.Config {
	direct := rest.CopyConfig(config)
	direct.ServerName = cmp.Or(config.ServerName, Host(config))
	direct.Host = "https://" + net.JoinHostPort(address, "443")
	return direct
}

// Get returns the body of a path on the API server.
func Get(ctx context.Context, client rest.Interface, path ...string) ([]byte, error) {
	result := client.Get().AbsPath(path...).MaxRetries(0).Do(ctx)
	body, _ := result.Raw() // Error decodes the server's reason, which Raw does not.
	return body, result.Error()
}

// Reconnecting returns a client that opens a new connection for each request. A connection to a machine that was
// terminated stays silent, and a client that reused it would wait long after another server is ready.
func Reconnecting(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return closing{next} })
	return Fresh(config)
}

// Fresh returns a client that shares no connection with any other, since one of those may be dead.
func Fresh(config *rest.Config) (kubernetes.Interface, error) {
	return Compact(WithOwnConnections(config))
}

// WithOwnConnections returns a copy of config whose clients share no connection with those of any other.
func WithOwnConnections(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	// The timeout is shared among the addresses of the server's name, so a dead one leaves time for the next.
	config.Dial = (&net.Dialer{Timeout: 4 * time.Second}).DialContext
	return config
}

// Compact returns a client that asks for protobuf.
func Compact(config *rest.Config) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = "application/vnd.kubernetes.protobuf,application/json"
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for the cluster: %w", err)
	}
	return client, nil
}

type closing struct{ http.RoundTripper }

func (c closing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	return c.RoundTripper.RoundTrip(request)
}

// ServerVersion returns the version that the API server reports.
func ServerVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	ctx, cancel := poll.Within(ctx, 10*time.Second)
	defer cancel()
	body, err := Get(ctx, client.Discovery().RESTClient(), "/version")
	if err != nil {
		return "", fmt.Errorf("asking the API server for its version: %w", err)
	}
	var info struct{ GitVersion string }
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}

// IsRefused reports whether err shows that the server and the kubeconfig do not trust each other.
func IsRefused(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || apierrors.IsUnauthorized(err)
}
