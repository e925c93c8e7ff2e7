package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// The API server and the state store each get this long to answer, so that a brief outage fails no job.
const answerLimit, answerPause = time.Minute, 2 * time.Second

// An Expectation is what a call's flags add to Verify.
type Expectation struct {
	// Version is a version or the URL of a build. It counts only if there is neither a spec nor a record.
	Version string
	// MayBeDown is set if the job has said that the API server need not answer.
	MayBeDown bool
}

// Verify fails unless tests on the cluster would test what was named: its last upgrade has finished, and its API
// server has the version in its spec.
func (c *Cluster) Verify(ctx context.Context, expected Expectation) error {
	if c.Record.HasCluster() && c.Record.Upgrade.Unfinished() {
		return failure.Cause{Rule: failure.UpgradeUnfinished, Key: c.Name}.Errorf("the last upgrade of %s has not passed, so no test may run on it", c.Name)
	}
	var server string
	err := poll.For(ctx, answerLimit, answerPause, func(ctx context.Context) (err error) {
		server, err = c.ServerVersion(ctx)
		if expected.MayBeDown {
			return poll.Permanent(err)
		}
		return err
	})
	if err != nil && expected.MayBeDown {
		klog.Warningf("the version of %s is not checked, since the api gate is off: %s", c.Name, step.OneLine(err.Error()))
		return context.Cause(ctx)
	}
	if err != nil {
		return c.unknownVersion(ctx, err)
	}
	klog.Infof("the API server of %s at %s reports %s", c.Name, c.REST.Host, server)
	step.SetMetadata(ctx, "kubernetes-server-version", server)

	named, err := c.namedVersion(ctx, expected.Version)
	if err != nil {
		return c.unknownVersion(ctx, err)
	}
	wanted, ok := compare(server, named)
	if !ok {
		return failure.Cause{Rule: failure.WrongVersion, Key: server, Subject: wanted}.Errorf("the API server reports %s, and should run %s", server, wanted)
	}
	return nil
}

func (c *Cluster) unknownVersion(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return failure.Cause{Rule: failure.VersionUnknown, Key: c.Name}.Errorf("cannot check the version of %s: %w", c.Name, err)
}

// namedVersion returns the kubernetesVersion that the API server must have, or "" if nothing names one. It fails
// only if the record says where the spec is, and kops cannot read it there.
func (c *Cluster) namedVersion(ctx context.Context, fallback string) (string, error) {
	spec, err := c.readSpec(ctx)
	switch {
	case err == nil && spec.KubeAPIServer.Image != "":
		klog.Infof("any version will do, since the spec gives the API server its own image, %s", spec.KubeAPIServer.Image)
		return "", nil
	case err == nil:
		return spec.KubernetesVersion, nil
	case ctx.Err() != nil, c.Record.HasCluster() && !errors.Is(err, errNoKops):
		return "", fmt.Errorf("reading its spec: %w", err)
	case c.Record.HasCluster():
		fallback = c.Record.Kubernetes.Version
	}
	klog.Warningf("the API server is compared with %s, since the spec cannot be read: %s", cmp.Or(fallback, "no version"), step.OneLine(err.Error()))
	return fallback, nil
}

func (c *Cluster) readSpec(ctx context.Context) (kops.ClusterSpec, error) {
	client, err := c.Kops()
	if err != nil {
		return kops.ClusterSpec{}, err
	}
	var cluster kops.Cluster
	err = poll.For(ctx, answerLimit, answerPause, func(ctx context.Context) (err error) {
		cluster, err = client.ReadCluster(ctx)
		if !c.Record.HasCluster() || errors.Is(err, kops.ErrNoCluster) {
			return poll.Permanent(err)
		}
		return err
	})
	return cluster.Spec, err
}

// minorInURL is all that kops needs in the URL of a build.
var minorInURL = regexp.MustCompile(`/(v1\.\d+)\.`)

// compare returns the version that a kubernetesVersion names, and whether the server's fits it.
func compare(server, named string) (wanted string, ok bool) {
	build, isExact := release.KubernetesInSpec(named)
	if isExact {
		return build.Version, release.SameVersion(server, build.Version)
	}
	m := minorInURL.FindStringSubmatch(named)
	if m == nil {
		return "", true
	}
	return m[1], strings.HasPrefix(server, m[1]+".")
}
