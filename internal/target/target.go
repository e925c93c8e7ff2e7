// Package target finds the cluster that a program is pointed at, which another process may have made.
package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A Cluster is a context of the kubeconfig, and what else is known of it.
type Cluster struct {
	Name, Kubeconfig string
	// IsCurrent is whether it is the kubeconfig's current context.
	IsCurrent bool
	REST      *rest.Config
	Client    kubernetes.Interface
	// Record is zero if no run on this machine made the cluster.
	Record record.Record

	env environ.Env
}

// Open takes the context that CLUSTER_NAME names if there is one, else the current one. It uses no network.
func Open(env environ.Env) (*Cluster, error) {
	c := &Cluster{Kubeconfig: env.Kubeconfig(), env: env}
	file, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("there is no cluster; bring one up, or set KUBECONFIG: %w", err)
	}
	if c.Name = env.Get("CLUSTER_NAME"); file.Contexts[c.Name] == nil {
		c.Name = file.CurrentContext
	}
	if file.Contexts[c.Name] == nil {
		return nil, fmt.Errorf("there is no cluster: %s has no current context; bring one up, or set KUBECONFIG", c.Kubeconfig)
	}
	c.IsCurrent, c.Record = c.Name == file.CurrentContext, record.Open(env).Load(c.Name)
	if c.REST, err = kube.Config(c.Kubeconfig, c.Name); err != nil {
		return nil, err
	}
	c.Client, err = kubernetes.NewForConfig(c.REST)
	return c, err
}

// Kops returns a client for the kops that made the cluster, or else for any.
func (c *Cluster) Kops() (kops.Client, error) {
	client := kops.Client{Commands: kops.Commands{Cluster: c.Name}}
	if store := cmp.Or(c.env.Get("KOPS_STATE_STORE"), c.Record.StateStore); store != "" {
		client.Env = []string{"KOPS_STATE_STORE=" + store}
	}
	for _, client.Path = range []string{c.env.Get("KOPS"), c.Record.KopsPath, c.env.LookPath("kops")} {
		if _, err := os.Stat(client.Path); err == nil {
			return client, nil
		}
	}
	return client, errors.New("kops is neither in $KOPS nor on PATH")
}

// ServerVersion returns the version that the API server reports.
func (c *Cluster) ServerVersion(ctx context.Context) (string, error) {
	ctx, cancel := poll.Within(ctx, 10*time.Second)
	defer cancel()
	body, err := kube.Get(ctx, c.Client.Discovery().RESTClient(), "/version")
	if err != nil {
		return "", fmt.Errorf("asking the API server for its version: %w", err)
	}
	var info struct{ GitVersion string }
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}

// Version returns the API server's version, or else the version or build in the cluster's spec.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	version, serverErr := c.ServerVersion(ctx)
	if serverErr == nil {
		return version, nil
	}
	client, err := c.Kops()
	var spec kops.Cluster
	if err == nil {
		spec, err = client.ReadCluster(ctx)
	}
	if err != nil {
		return "", errors.Join(serverErr, err)
	}
	return spec.Spec.KubernetesVersion, nil
}

// PinTests notes the version of the tests in the run record, so that a later call does not read the marker again.
func (c *Cluster) PinTests(ctx context.Context, tests release.Release) {
	if c.Record.Cluster == "" || tests.Marker == "" || c.Record.Tests.From(tests.Marker) {
		return
	}
	pinned := c.Record
	pinned.Tests = tests
	if err := record.Open(c.env).Update(ctx, pinned); err != nil {
		klog.Warningf("pinning the version of the tests: %v", err)
	}
}
