package release

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
)

// A Request asks for the build of kops or Kubernetes that a cluster runs.
type Request struct {
	// Spec is a version, a build's URL, or a marker's URL.
	Spec string
	// Pinned is what an earlier call resolved. It holds if it came from the same marker.
	Pinned Release
	// AllowFallback lets another build stand in when the marker cannot be read.
	AllowFallback bool
}

// CheckSpec returns an error unless spec is a version or a URL.
func CheckSpec(spec string) error {
	if !IsVersion(spec) && CheckURL(spec) != nil {
		return fmt.Errorf("%q is neither a version, such as 1.34.1, nor the URL of a marker, such as %s/release/stable.txt", spec, kubernetesHome)
	}
	return nil
}

func locateKubernetes(marker string, value markerValue) Release {
	version := "v" + value.Version
	dir := kubernetesHome + "/release"
	if marker != "" {
		dir = parent(Current(marker))
	} else if !isPublished(version) {
		dir = kubernetesHome + "/ci"
	}
	return Release{Version: version, BaseURL: cmp.Or(overHTTPS(value.BaseURL), dir+"/"+version)}
}

func locateKops(marker string, value markerValue) Release {
	// The project keeps its markers in DIR/markers/BRANCH and its builds in DIR.
	dir, _, _ := strings.Cut(parent(Current(marker)), "/markers/")
	if marker == "" || isPublished(value.Version) && strings.HasPrefix(dir+"/", kopsStaging) {
		dir = kopsHome
	}
	return Release{Version: value.Version, BaseURL: cmp.Or(overHTTPS(value.BaseURL), dir+"/"+value.Version)}
}

// Kubernetes resolves the Kubernetes version of a cluster.
func (c *Client) Kubernetes(ctx context.Context, request Request) (Release, error) {
	return c.resolve(ctx, "the Kubernetes version", request, locateKubernetes, candidate{
		"the release marker of the same minor version",
		func() (Release, error) { return c.fromMinor(ctx, request.Spec, minorOf(request.Spec)) },
	})
}

// Kops resolves the version of kops.
func (c *Client) Kops(ctx context.Context, request Request) (Release, error) {
	return c.resolve(ctx, "the kops version", request, locateKops)
}

// named returns the release that spec names without the help of a marker.
func named(spec string, locate product) (Release, bool) {
	var value markerValue
	var ok bool
	if value.Version, ok = namedVersion(spec); !ok {
		value.Version, ok = versionAtEnd(spec)
		value.BaseURL = strings.TrimRight(spec, "/")
	}
	r := locate("", value)
	r.Source = sourceNamed
	return r, ok
}

func (c *Client) resolve(ctx context.Context, wanted string, request Request, locate product, lastResorts ...candidate) (Release, error) {
	marker := request.Spec
	if err := CheckSpec(marker); err != nil {
		return Release{}, err
	}
	if r, ok := named(marker, locate); ok {
		return r, nil
	}
	if request.Pinned.From(marker) {
		return request.Pinned, nil
	}
	candidates := []candidate{{marker, func() (Release, error) { return c.fromMarker(ctx, marker, locate) }}}
	if request.AllowFallback {
		candidates = append(candidates, candidate{"the cache", func() (Release, error) { return c.fromCachedMarker(marker, locate) }})
		candidates = append(candidates, lastResorts...)
	}
	minor := minorOf(marker)
	return choose(ctx, wanted, &minor, candidates, func(Release) error { return nil })
}

// FetchKops puts this machine's kops in dir, or leaves it in the cache if dir is "".
func (c *Client) FetchKops(ctx context.Context, r Release, dir string) (File, error) {
	files, err := c.fetch(ctx, r.BaseURL+"/"+runtime.GOOS+"/"+runtime.GOARCH+"/kops", dir, "kops")
	if err != nil {
		return File{}, err
	}
	return files[0], nil
}

// FindNodeup checks that kops' node binary for arch can be had. It returns the
// base URL to give the cluster, which is a mirror's if r's own does not answer.
func (c *Client) FindNodeup(ctx context.Context, r Release, arch string) (string, error) {
	return c.findBase(ctx, r, "/linux/"+arch+"/nodeup")
}

// FindKubelet is FindNodeup for Kubernetes.
func (c *Client) FindKubelet(ctx context.Context, r Release, arch string) (string, error) {
	return c.findBase(ctx, r, "/bin/linux/"+arch+"/kubelet")
}

func (c *Client) findBase(ctx context.Context, r Release, file string) (string, error) {
	home, err := c.find(ctx, strings.TrimPrefix(file, "/")+" of "+r.Version, c.fileHomes(r.BaseURL+file))
	if base, ok := strings.CutSuffix(home, file); ok {
		return base, nil
	}
	return r.BaseURL, err // kops finds its own files on GitHub.
}
