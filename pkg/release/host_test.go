package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	stable   = "https://dl.k8s.io/release/stable.txt"
	platform = runtime.GOOS + "/" + runtime.GOARCH
)

// An internet emulates every host on one loopback server.
type internet struct {
	*httptest.Server
	mu       sync.Mutex
	files    map[string][]byte
	handlers map[string]http.HandlerFunc
	asked    []string
	dead     bool
}

func newInternet(tb testing.TB) *internet {
	n := &internet{files: map[string][]byte{}, handlers: map[string]http.HandlerFunc{}}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		url := "https://" + r.Host + r.URL.Path
		n.mu.Lock()
		n.asked = append(n.asked, url)
		handler, dead := n.handlers[url], n.dead
		n.mu.Unlock()
		switch {
		case dead:
			w.WriteHeader(http.StatusServiceUnavailable)
		case handler != nil:
			handler(w, r)
		default:
			n.serve(w, r)
		}
	}))
	tb.Cleanup(n.Close)
	return n
}

func (n *internet) serve(w http.ResponseWriter, r *http.Request) {
	if data, ok := n.files["https://"+r.Host+r.URL.Path]; ok {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	} else {
		http.NotFound(w, r)
	}
}

func (n *internet) count(url string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(n.asked), func(asked string) bool { return asked != url }))
}

// put takes the lock because nothing else synchronizes it with requests from another process.
func (n *internet) put(url string, data []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.files[url], n.files[url+".sha256"] = data, fmt.Appendf(nil, "%x  a-name\r\n", sha256.Sum256(data))
}

func script(says string) []byte { return []byte("#!/bin/sh\necho '" + says + "'\n") }

func tarball(members map[string][]byte) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(members[name]))})
		_, _ = archive.Write(members[name])
	}
	archive.Close()
	zipped.Close()
	return out.Bytes()
}

func kubectlURL(base string) string { return base + "/bin/" + platform + "/kubectl" }

// publish puts a Kubernetes release in dir. Its programs print the release's version.
func (n *internet) publish(dir, version string) Release {
	r := Release{Version: version, BaseURL: dir + "/" + version}
	n.put(kubectlURL(r.BaseURL), script(version))
	n.put(packageURL(r, "client"), tarball(map[string][]byte{"kubernetes/client/bin/kubectl": script(version)}))
	n.put(packageURL(r, "test"), tarball(map[string][]byte{
		"../../escape": nil, "kubernetes/test/bin/e2e.test": script(version), "kubernetes/test/bin/ginkgo": script("ginkgo"), "kubernetes/ginkgo": []byte("a decoy"),
	}))
	return r
}

// toLoopback sends every request to one server.
type toLoopback struct {
	server string
	next   http.RoundTripper
}

func (l toLoopback) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(r.Context()); r.URL.Scheme != "file" {
		r.Host, r.URL.Scheme, r.URL.Host = r.URL.Host, "http", strings.TrimPrefix(l.server, "http://")
	}
	return l.next.RoundTrip(r)
}

func clientOf(server string, options Options) *Client {
	c := NewClient(options)
	c.transport.HTTP.Transport = toLoopback{server, c.transport.HTTP.Transport}
	c.transport.FirstPause = time.Millisecond
	return c
}

func (n *internet) client(cacheDir string, mirrors ...Mirror) *Client {
	return clientOf(n.URL, Options{CacheDir: cacheDir, Mirrors: mirrors})
}

func reporting(version string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return version, nil }
}

func expectVersion(tb testing.TB, tests Tests, err error, version string) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	for _, file := range []File{tests.E2E, tests.Kubectl} {
		if data, err := os.ReadFile(file.Path); !bytes.Equal(data, script(version)) || tests.Release.Version != version {
			tb.Errorf("%s of %s holds %q (%v), want %s", file.Path, tests.Release.Version, data, err, version)
		}
	}
}

func expectError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			tb.Errorf("got %v, want %q in it", err, part)
		}
	}
}
