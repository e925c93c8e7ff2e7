// Package kube connects to a cluster's API server.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config reads a context of a kubeconfig file. An empty name means the current one.
func Config(kubeconfig, name string) (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig %s: %w", kubeconfig, err)
	}
	// Callers bound their own requests in flight.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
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
