package realnode

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// StandInRegistry has an image of any name, which only waits. Any other registry has the images of imageFor.
const StandInRegistry = "registry.example"

// A Registry answers the nodes' pulls, as the OCI distribution specification has them. It assembles an image when it
// is first asked for it.
type Registry struct {
	Tools tools.Cache
	// Localhost is the certificate that agnhost serves.
	Localhost pki.Pair
	Say       func(format string, args ...any)

	mu sync.Mutex
	// blobs is keyed by digest, and layers by their recipe's text.
	blobs  map[string][]byte
	layers map[string]descriptor
}

// IsPull reports whether a request is one for a registry, of whatever host.
func IsPull(request *http.Request) bool { return pull.MatchString(request.URL.Path) }

const manifestType = "application/vnd.oci.image.manifest.v1+json"

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int    `json:"size"`
}

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

type imageConfig struct {
	// Author has the image's name, which gives each tag an ID of its own.
	Author       string `json:"author"`
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
	Config       struct {
		Env, Entrypoint, Cmd []string
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

var pull = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	parts := pull.FindStringSubmatch(request.URL.Path)
	if parts == nil {
		http.NotFound(w, request)
		return
	}
	repository, kind, reference := parts[1], parts[2], parts[3]
	data, err := r.get(request.Context(), request.Host, repository, reference)
	if err != nil {
		r.Say("%v", err)
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	if kind == "manifests" {
		w.Header().Set("Content-Type", manifestType)
	}
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(data))
}

// get returns the blob of a digest, or the manifest of a tag.
func (r *Registry) get(ctx context.Context, host, repository, reference string) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blobs == nil {
		r.blobs = map[string][]byte{}
		r.layers = map[string]descriptor{}
	}
	if data, found := r.blobs[reference]; found {
		return data, nil
	}
	recipe, found := r.imageFor(host, repository)
	if !found {
		return nil, fmt.Errorf("there is no image %s/%s", host, repository)
	}
	return r.assemble(ctx, recipe, repository+":"+reference)
}

func (r *Registry) assemble(ctx context.Context, recipe image, name string) ([]byte, error) {
	m := manifest{SchemaVersion: 2, MediaType: manifestType}
	config := imageConfig{Author: name, Architecture: runtime.GOARCH, OS: "linux"}
	config.Config.Env = []string{"PATH=/usr/local/bin:/bin"}
	config.Config.Entrypoint = recipe.entrypoint
	config.Config.Cmd = recipe.cmd
	config.RootFS.Type = "layers"
	for _, l := range []layer{base, recipe.layer} {
		packed, err := r.layer(ctx, l)
		if err != nil {
			return nil, err
		}
		m.Layers = append(m.Layers, packed)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, packed.Digest)
	}
	data, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	m.Config = r.store("application/vnd.oci.image.config.v1+json", data)
	data, err = json.Marshal(m)
	r.store(manifestType, data)
	return data, err
}

func (r *Registry) layer(ctx context.Context, l layer) (descriptor, error) {
	key := fmt.Sprint(l)
	if known, found := r.layers[key]; found {
		return known, nil
	}
	// A layer without its libraries must not be kept because one client gave up.
	data, err := l.pack(context.WithoutCancel(ctx))
	if err != nil {
		return descriptor{}, err
	}
	r.layers[key] = r.store("application/vnd.oci.image.layer.v1.tar", data)
	return r.layers[key], nil
}

func (r *Registry) store(mediaType string, data []byte) descriptor {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	r.blobs[digest] = data
	return descriptor{mediaType, digest, len(data)}
}
