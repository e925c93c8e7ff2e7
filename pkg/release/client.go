// Package release turns version markers into versions, and versions into
// verified kops, kubectl, ginkgo and e2e.test binaries. It retries, uses mirrors
// and a cache, and when all fails says what it tried.
package release

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// defaultCacheLimit holds the binaries of about ten releases.
const defaultCacheLimit = 5 << 30

// Options configure a Client.
type Options struct {
	// CacheDir may be shared between processes, and need not be writable.
	CacheDir string
	// CacheLimit is in bytes; zero means 5 GiB.
	CacheLimit int64
	// Mirrors are tried after the public locations of a file.
	Mirrors []Mirror
	// AllowMissingChecksum accepts a program that has no published checksum. One from a file:// URL needs none.
	AllowMissingChecksum bool
	// Progress, if set, is called as a download advances. Total is negative if unknown.
	Progress func(ctx context.Context, name string, done, total int64)
}

// A Client is safe for concurrent use.
type Client struct {
	options   Options
	cache     cache
	transport *transport
}

// A transport makes requests. It retries them, and takes turns among a file's mirrors.
type transport struct {
	http    *http.Client
	mirrors []Mirror
	timing  timing
	// deadHosts used up all their retries once, and from then on get one try.
	deadHosts sync.Map
}

type timing struct {
	// firstPause doubles with each round of retries.
	firstPause time.Duration
	// answer bounds the wait for a response, and stall that for its next byte.
	answer, stall time.Duration
	// retryWindow is how long new attempts start without progress. With answer, it
	// keeps the time to a final error under a minute.
	retryWindow time.Duration
}

// NewClient returns a client that follows the proxy settings of the environment.
func NewClient(options Options) *Client {
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		// Checksums and ranges are of the bytes as stored.
		DisableCompression: true,
	}
	base.RegisterProtocol("file", http.NewFileTransport(http.Dir("/")))
	return &Client{
		options: options,
		cache:   cache{dir: options.CacheDir, limit: cmp.Or(options.CacheLimit, defaultCacheLimit)},
		transport: &transport{
			http:    &http.Client{Transport: base, CheckRedirect: checkRedirect},
			timing:  timing{firstPause: 500 * time.Millisecond, answer: 10 * time.Second, stall: 20 * time.Second, retryWindow: 35 * time.Second},
			mirrors: options.Mirrors,
		},
	}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return permanent(errors.New("too many redirects"))
	case next.URL.Scheme != "https" && next.URL.Scheme != via[0].URL.Scheme:
		return permanent(errors.New("redirected to a " + next.URL.Scheme + " URL"))
	}
	return nil
}
