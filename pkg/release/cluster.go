package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
)

// A Request asks for the build of kops or Kubernetes that a cluster runs.
type Request struct {
	// Spec is a version, an alias (see IsAlias), a build's URL, or a marker's URL.
	Spec string
	// Pinned is what an earlier call resolved. The client reuses it if it came from the same marker.
	Pinned Release
	// AllowFallback allows another build when the marker cannot be read, or names a build that is gone.
	AllowFallback bool
	// NodeArch, if set, counts a build as gone if it lacks the node binary for that architecture.
	NodeArch string
}

// CheckSpec returns an error unless spec is a version, an alias or a URL.
func CheckSpec(spec string) error {
	if !IsVersion(spec) && !IsAlias(spec) && CheckURL(spec) != nil {
		return fmt.Errorf("%q is neither a version, such as 1.34.1, 1.34, stable or latest, nor the URL of a marker, such as %s/stable.txt", spec, kubernetesReleases)
	}
	return nil
}

func locateKubernetes(marker string, value markerValue) Release {
	version := "v" + value.Version
	dir := kubernetesReleases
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
	request.Spec = kubernetesMarker(kubernetesReleases, request.Spec)
	check := func(r Release) (err error) {
		if request.NodeArch != "" {
			_, err = c.FindKubelet(ctx, r, request.NodeArch)
		}
		return err
	}
	return c.resolve(ctx, "the Kubernetes version", request, locateKubernetes, check, candidate{
		"the release marker of the same minor version",
		func() (Release, error) {
			value, _ := c.cache.recallMarker(request.Spec)
			return c.fromMinor(ctx, request.Spec, cmp.Or(minorOf(request.Spec), minorOf(value.Version)))
		},
	})
}

// KubernetesInSpec returns the build that the kubernetesVersion of a cluster's spec names. As for kops, 1.34 is
// 1.34.0 there. It returns false for a URL that does not end in a version.
func KubernetesInSpec(text string) (Release, bool) { return named(text, locateKubernetes) }

// Kops resolves the version of kops.
func (c *Client) Kops(ctx context.Context, request Request) (Release, error) {
	request.Spec = KopsMarker(request.Spec)
	check := func(r Release) error {
		err := c.findProgram(ctx, "kops "+r.Version, kopsURL(r), "kops")
		if err == nil && request.NodeArch != "" {
			_, err = c.FindNodeup(ctx, r, request.NodeArch)
		}
		return err
	}
	return c.resolve(ctx, "the kops version", request, locateKops, check, candidate{
		"the release before the build", func() (Release, error) { return c.releaseBefore(request.Spec) },
	})
}

// builtAfter finds the tag in the version of a CI build of kops, which ends as `git describe` does.
var builtAfter = regexp.MustCompile(`\+v(\d+\.\d+\.\d+(?:-[a-z]+\.\d+)?)-\d+-g[0-9a-f]+$`)

func (c *Client) releaseBefore(marker string) (Release, error) {
	value, _ := c.cache.recallMarker(marker)
	m := builtAfter.FindStringSubmatch(value.Version)
	if m == nil {
		return Release{}, errors.New("no value of the marker names one")
	}
	return locateKops("", markerValue{Version: m[1]}).asFallback(marker, "the last release before "+value.Version), nil
}

func kopsURL(r Release) string {
	return r.BaseURL + "/" + runtime.GOOS + "/" + runtime.GOARCH + "/kops"
}

// named returns the release that spec names without the help of a marker.
func named(spec string, locate product) (Release, bool) {
	var value markerValue
	var ok bool
	value.Version, ok = namedVersion(spec)
	if !ok {
		value.Version, ok = versionAtEnd(spec)
		value.BaseURL = strings.TrimRight(spec, "/")
	}
	r := locate("", value)
	r.Source = sourceNamed
	return r, ok
}

// resolve calls check, which fails for a build that is gone, only if a fallback is allowed.
func (c *Client) resolve(ctx context.Context, wanted string, request Request, locate product, check func(Release) error, lastResorts ...candidate) (Release, error) {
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
	minor := minorOf(marker)
	if !request.AllowFallback {
		return choose(ctx, wanted, &minor, candidates, func(Release) error { return nil })
	}
	// Reading the marker replaces its value in the cache.
	previous, previousErr := c.fromCachedMarker(marker, locate)
	candidates = append(candidates,
		candidate{"the cache", func() (Release, error) { return previous, previousErr }},
		candidate{"the last build that worked", func() (Release, error) { return c.lastWorking(marker, locate) }})
	return choose(ctx, wanted, &minor, append(candidates, lastResorts...), check)
}

// workingSuffix makes the cache key for a marker's last value whose binaries were available.
const workingSuffix = "#working"

func (c *Client) rememberWorking(r Release) {
	if r.Marker != "" && !r.Fallback {
		c.cache.rememberMarker(identity(r.Marker)+workingSuffix, markerValue{Version: strings.TrimPrefix(r.Version, "v"), BaseURL: r.BaseURL})
	}
}

func (c *Client) lastWorking(marker string, locate product) (Release, error) {
	value, ok := c.cache.recallMarker(identity(marker) + workingSuffix)
	if !ok {
		return Release{}, errors.New("the cache holds none")
	}
	return locate(marker, value).asFallback(marker, "the marker's last build that could be had"), nil
}

// FetchKops puts this machine's kops in dir, or leaves it in the cache if dir is "".
func (c *Client) FetchKops(ctx context.Context, r Release, dir string) (File, error) {
	files, err := c.fetch(ctx, kopsURL(r), dir, "kops")
	if err != nil {
		return File{}, err
	}
	c.rememberWorking(r)
	return files[0], nil
}

// FindNodeup checks that kops' node binary for arch is available. It returns the
// base URL to give the cluster, which is a mirror's if r's own does not answer.
func (c *Client) FindNodeup(ctx context.Context, r Release, arch string) (string, error) {
	return c.findBase(ctx, r, "/linux/"+arch+"/nodeup")
}

// FindKubelet is FindNodeup for Kubernetes.
func (c *Client) FindKubelet(ctx context.Context, r Release, arch string) (string, error) {
	base, err := c.findBase(ctx, r, "/bin/linux/"+arch+"/kubelet")
	if err == nil {
		c.rememberWorking(r)
	}
	return base, err
}

func (c *Client) findBase(ctx context.Context, r Release, file string) (string, error) {
	home, err := c.transport.find(ctx, strings.TrimPrefix(file, "/")+" of "+r.Version, c.transport.mirrorsOfFile(r.BaseURL+file))
	if base, ok := strings.CutSuffix(home, file); ok {
		return base, nil
	}
	return r.BaseURL, err // kops finds its own files on GitHub.
}
