// Package target finds the cluster that a program is pointed at, which another process may have made.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A Cluster is a context of the kubeconfig, and what else is known of it.
type Cluster struct {
	Name, Context, Kubeconfig string
	// IsCurrent is set if it is known to be that file's current context.
	IsCurrent bool
	REST      *rest.Config
	Client    kubernetes.Interface
	// Record is zero if no run on this machine made the cluster.
	Record record.Record
	// KopsEnv is added to the environment of kops.
	KopsEnv environ.Env

	env environ.Env
}

// Open takes the cluster that CLUSTER_NAME names, or without that variable the current context. It uses no network.
func Open(env environ.Env) (*Cluster, error) {
	paths := env.Kubeconfigs()
	c := &Cluster{Name: env.Get("CLUSTER_NAME"), Kubeconfig: strings.Join(paths, ":"), env: env}
	file, err := kube.Load(paths...)
	if err != nil {
		return nil, err
	}
	const advice = "set KUBECONFIG, or run kubetest2 kops --cluster-name=NAME --test=kops, which exports the kubeconfig again"
	if c.Name != "" {
		c.Context = kube.ContextOf(file, c.Name)
		if c.Context == "" {
			return nil, NotSelected(c.Name, fmt.Errorf("CLUSTER_NAME names it, and %s has no context for it; %s", c.Kubeconfig, advice))
		}
	} else if c.Name, c.Context = file.CurrentContext, file.CurrentContext; file.Contexts[c.Context] == nil {
		return nil, fmt.Errorf("there is no cluster: %s has no current context; %s", c.Kubeconfig, advice)
	}
	// e2e.test takes one file.
	c.Kubeconfig = file.Contexts[c.Context].LocationOfOrigin
	c.IsCurrent = len(paths) == 1 && c.Context == file.CurrentContext
	c.Record = record.Open(env).Load(c.Name)
	c.REST, err = kube.Config(c.Kubeconfig, c.Context)
	if err != nil {
		return nil, err
	}
	c.Client, err = kubernetes.NewForConfig(c.REST)
	return c, err
}

// NotSelected is the error of a command that cannot be pointed at its cluster.
func NotSelected(cluster string, reason error) error {
	return failure.Cause{Rule: failure.ClusterNotSelected, Key: cluster}.Errorf("cannot select the cluster %s: %w", cluster, reason)
}

var errNoKops = errors.New("kops is neither in $KOPS nor on PATH")

// Kops returns a client for the kops that made the cluster, or else for any.
func (c *Cluster) Kops() (kops.Client, error) {
	client := kops.Client{Commands: kops.Commands{Cluster: c.Name}, Env: c.KopsEnv}
	if store := cmp.Or(c.env.Get("KOPS_STATE_STORE"), c.Record.StateStore); store != "" {
		client.Env = c.KopsEnv.With("KOPS_STATE_STORE=" + store)
	}
	for _, client.Path = range []string{c.env.Get("KOPS"), c.Record.KopsPath, c.env.LookPath("kops")} {
		if _, err := os.Stat(client.Path); err == nil {
			return client, nil
		}
	}
	return client, errNoKops
}

// ServerVersion returns the version that the API server reports.
func (c *Cluster) ServerVersion(ctx context.Context) (string, error) {
	return kube.ServerVersion(ctx, c.Client)
}

// Version returns the version or build that the API server runs, or else that of the cluster's spec.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	version, serverErr := c.ServerVersion(ctx)
	// Only the record has the URL of a custom build.
	if made := c.Record.Kubernetes; serverErr == nil && made.Version == version {
		return made.BaseURL, nil
	}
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

// PinTests saves the version of the tests in the run record, so that a later invocation does not read the
// marker again.
func (c *Cluster) PinTests(ctx context.Context, tests release.Release) {
	if !c.Record.HasCluster() || tests.Marker == "" || c.Record.Tests.From(tests.Marker) {
		return
	}
	pinned := c.Record
	pinned.Tests = tests
	if err := record.Open(c.env).Save(ctx, pinned); err != nil {
		klog.Warningf("pinning the version of the tests: %v", err)
	}
}
