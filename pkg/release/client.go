// Package release turns version markers into versions, and versions into
// verified kops, kubectl, ginkgo and e2e.test binaries. It retries, uses mirrors
// and a cache, and when all fails says what it tried.
package release

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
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
	fetch.Client
	mirrors []Mirror
	// retryWindow is how long new attempts start without progress. With Answer, it keeps the time to a final error under a minute.
	retryWindow time.Duration
	// deadHosts used up all their retries once, and from then on get one try.
	deadHosts sync.Map
}

// NewClient returns a client that follows the proxy settings of the environment.
func NewClient(options Options) *Client {
	return &Client{
		options:   options,
		cache:     cache{dir: options.CacheDir, limit: cmp.Or(options.CacheLimit, defaultCacheLimit)},
		transport: &transport{Client: fetch.New(), mirrors: options.Mirrors, retryWindow: 35 * time.Second},
	}
}
