package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A TestRequest asks for Kubernetes' test package.
type TestRequest struct {
	// Marker is the marker's URL. The packages are in the same directory. If it is "", the cluster's version is wanted.
	Marker string
	// FollowCluster puts the cluster's version before the marker's.
	FollowCluster bool
	// Version, if set, is never replaced by another. An alias (see IsAlias) stands for a marker beside Marker.
	Version string
	// Pinned are what earlier calls resolved. The client reuses the first that came from the same marker.
	Pinned []Release
	// Cluster, if set, returns the cluster's version or the URL of its build.
	Cluster func(context.Context) (string, error)
}

// Tests are the programs that run Kubernetes' e2e suite.
type Tests struct {
	Release Release `json:"release"`
	Ginkgo  File    `json:"ginkgo"`
	E2E     File    `json:"e2e"`
	Kubectl File    `json:"kubectl"`
}

func packageURL(r Release, kind string) string {
	return fmt.Sprintf("%s/kubernetes-%s-%s-%s.tar.gz", r.BaseURL, kind, runtime.GOOS, runtime.GOARCH)
}

// FindTests returns the first version whose test package exists, without downloading it.
func (c *Client) FindTests(ctx context.Context, request TestRequest) (Release, error) {
	return c.chooseTests(ctx, request, func(r Release) error {
		return c.findProgram(ctx, "the test package", packageURL(r, "test"), "e2e.test")
	})
}

// FetchTests puts the first available version in dir, or leaves it in the cache if dir is "".
func (c *Client) FetchTests(ctx context.Context, request TestRequest, dir string) (Tests, error) {
	var tests Tests
	r, err := c.chooseTests(ctx, request, func(r Release) error {
		var group errgroup.Group
		group.Go(func() error {
			files, err := c.fetch(ctx, packageURL(r, "test"), dir, "ginkgo", "e2e.test")
			if err == nil {
				tests.Ginkgo, tests.E2E = files[0], files[1]
			}
			return err
		})
		var kubectlErr error
		tests.Kubectl, kubectlErr = c.fetchKubectl(ctx, r, request, dir)
		return cmp.Or(group.Wait(), kubectlErr)
	})
	tests.Release = r
	return tests, err
}

func (c *Client) chooseTests(ctx context.Context, request TestRequest, use func(Release) error) (Release, error) {
	marker := request.Marker
	var minor string
	if IsAlias(request.Version) {
		marker = kubernetesMarker(cmp.Or(parent(marker), kubernetesReleases), request.Version)
		return choose(ctx, "the test package", &minor, []candidate{c.pinnedOrRead(ctx, marker, request.Pinned)}, use)
	}
	if request.Version != "" {
		version, ok := namedVersion(request.Version)
		if !ok {
			return Release{}, fmt.Errorf("%q is not a version, such as v1.34.1", request.Version)
		}
		r := locateKubernetes(marker, markerValue{Version: version})
		r.Source = sourceNamed
		return r, use(r)
	}

	minor = minorOf(marker)
	fromCluster := sync.OnceValues(func() (Release, error) { return request.clusterRelease(ctx) })
	if marker == "" {
		return choose(ctx, "the test package", &minor, []candidate{{"the cluster", fromCluster}}, use)
	}
	if request.FollowCluster {
		return c.followCluster(ctx, marker, fromCluster, use)
	}
	return choose(ctx, "the test package", &minor, []candidate{
		c.pinnedOrRead(ctx, marker, request.Pinned),
		{"the cluster", func() (Release, error) {
			r, err := fromCluster()
			return r.asFallback(marker, r.Source), err
		}},
		{"the cache", func() (Release, error) { return c.fromCachedMarker(marker, locateKubernetes) }},
		{"the release marker of the same minor version", func() (Release, error) { return c.fromMinor(ctx, marker, minor) }},
	}, use)
}

// pinnedOrRead reads a marker only if no earlier call has, since it may have moved.
func (c *Client) pinnedOrRead(ctx context.Context, marker string, pinned []Release) candidate {
	return candidate{marker, func() (Release, error) {
		for _, r := range pinned {
			if r.From(marker) {
				r.Source = "pinned; " + strings.TrimPrefix(r.Source, "pinned; ")
				return r, nil
			}
		}
		return c.fromMarker(ctx, marker, locateKubernetes)
	}}
}

// followCluster falls back, within the minor version, for a cluster whose build has no test package.
func (c *Client) followCluster(ctx context.Context, marker string, fromCluster func() (Release, error), use func(Release) error) (Release, error) {
	var minor string
	return choose(ctx, "the test package", &minor, []candidate{
		{"the cluster", fromCluster},
		{"the release marker of the same minor version", func() (Release, error) { return c.fromMinor(ctx, "", minor) }},
		{marker, func() (Release, error) {
			r, err := c.fromMarker(ctx, marker, locateKubernetes)
			return r.asFallback("", r.Source), err
		}},
	}, use)
}

func (request TestRequest) clusterRelease(ctx context.Context) (Release, error) {
	if request.Cluster == nil {
		return Release{}, errors.New("there is none to ask")
	}
	spec, err := request.Cluster(ctx)
	if err != nil {
		return Release{}, err
	}
	r, ok := KubernetesInSpec(spec)
	if !ok {
		return Release{}, fmt.Errorf("it reports %q, which is no version", spec)
	}
	// If the job names a private copy of the releases, every version comes from there.
	if _, bare := namedVersion(spec); bare && request.Marker != "" && !isImmutable(request.Marker) {
		r.BaseURL = parent(Current(request.Marker)) + "/" + r.Version
	}
	r.Source = "the cluster's own version"
	return r, nil
}
