package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// readMarker returns a marker's value, and the address that gave it.
func (c *Client) readMarker(ctx context.Context, marker string) (markerValue, string, error) {
	var value markerValue
	alias, isList := strings.CutPrefix(marker, kopsReleases)
	from, err := c.transport.firstOf(ctx, "the version in "+display(marker), c.transport.mirrorsOf(marker), func(ctx context.Context, home string) (err error) {
		if isList {
			value, err = c.transport.newestKops(ctx, home, alias)
		} else {
			value, err = c.transport.markerAt(ctx, home)
		}
		return err
	})
	if err == nil {
		c.cache.rememberMarker(marker, value)
	}
	return value, from, err
}

func (t *transport) markerAt(ctx context.Context, address string) (markerValue, error) {
	body, modified, err := t.readSmall(ctx, address)
	if err != nil {
		return markerValue{}, err
	}
	value, err := parseMarker(body)
	if err != nil {
		return markerValue{}, err
	}
	if isLocal(value.BaseURL) && !isLocal(address) {
		return markerValue{}, fetch.Permanent(errors.New("a remote marker names a local file"))
	}
	value.Time = modified
	return value, nil
}

// A product turns a marker's value into the location of a build.
type product func(marker string, value markerValue) Release

func (c *Client) fromMarker(ctx context.Context, marker string, locate product) (Release, error) {
	value, from, err := c.readMarker(ctx, marker)
	if err != nil {
		return Release{}, err
	}
	r := locate(marker, value)
	r.Marker, r.MarkerTime, r.Source = marker, value.Time, "read from "+display(from)
	return r, nil
}

func (c *Client) fromCachedMarker(marker string, locate product) (Release, error) {
	value, ok := c.cache.recallMarker(marker)
	if !ok {
		return Release{}, errors.New("it holds no earlier value of the marker")
	}
	return locate(marker, value).asFallback(marker, "the last value in the cache"), nil
}

// fromMinor reads the newest patch release of a minor version of Kubernetes.
func (c *Client) fromMinor(ctx context.Context, marker, minor string) (Release, error) {
	stable := kubernetesMarker(kubernetesReleases, minor)
	if minor == "" || identity(marker) == stable {
		return Release{}, errors.New("there is no other to try")
	}
	r, err := c.fromMarker(ctx, stable, locateKubernetes)
	return r.asFallback(marker, r.Source), err
}

func (r Release) asFallback(marker, source string) Release {
	return Release{Version: r.Version, BaseURL: r.BaseURL, Marker: marker, Source: source, Fallback: true}
}

// A candidate is one way to resolve a version.
type candidate struct {
	name string
	get  func() (Release, error)
}

// choose returns the first candidate that use accepts. A fallback of another
// minor version than minor is skipped, and no version is tried twice.
func choose(ctx context.Context, wanted string, minor *string, candidates []candidate, use func(Release) error) (Release, error) {
	failure := &Error{Wanted: wanted}
	tried := map[string]bool{}
	for _, candidate := range candidates {
		r, err := candidate.get()
		if err == nil && r.Fallback && *minor != "" && minorOf(r.Version) != *minor {
			err = errors.New(r.Version + " is not of the minor version " + *minor)
		}
		if err == nil {
			if tried[identity(r.BaseURL)] {
				continue
			}
			tried[identity(r.BaseURL)], *minor = true, minorOf(r.Version)
			err = use(r)
		}
		if err == nil {
			return r, nil
		}
		if ctx.Err() != nil {
			return Release{}, context.Cause(ctx)
		}
		failure.add(candidate.name, err)
	}
	return Release{}, failure
}

// A markerValue is what a marker holds: a version, or the URL of a build.
type markerValue struct {
	Version string    `json:"version"`
	BaseURL string    `json:"baseURL,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

func parseMarker(body []byte) (markerValue, error) {
	text := logs.DecodeBytes(body)
	if version, ok := parseVersion(text); ok {
		return markerValue{Version: version}, nil
	}
	if version, ok := versionAtEnd(text); ok {
		return markerValue{Version: version, BaseURL: strings.TrimRight(text, "/")}, nil
	}
	if text == "" {
		return markerValue{}, fetch.Permanent(errors.New("the marker is empty"))
	}
	return markerValue{}, fetch.Permanent(fmt.Errorf("the marker holds no version: %.60q", text))
}
