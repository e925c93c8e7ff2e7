// Package fetch is the HTTP client for everything but the clouds' APIs, Kubernetes and Boskos. It notices a host that
// stalls, and says which failures to retry, and when.
package fetch

import (
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
)

// MaxTries is the most requests for one URL that make no progress.
const MaxTries = 6

// A Client is safe for concurrent use.
type Client struct {
	HTTP *http.Client
	// FirstPause doubles with each retry.
	FirstPause time.Duration
	// Answer bounds the wait for a response, and Stall that for its next byte.
	Answer, Stall time.Duration
}

// New returns a client that follows the proxy settings of the environment, and also reads file:// URLs.
func New() Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 256}
	transport.RegisterProtocol("file", http.NewFileTransport(http.Dir("/")))
	return Client{
		HTTP:       &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		FirstPause: 500 * time.Millisecond,
		Answer:     10 * time.Second,
		Stall:      20 * time.Second,
	}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return Permanent(errors.New("too many redirects"))
	case next.URL.Scheme != "https" && next.URL.Scheme != via[0].URL.Scheme:
		return Permanent(errors.New("redirected to a " + next.URL.Scheme + " URL"))
	}
	return nil
}

// Open sends one GET request, and returns a successful response whose body fails if it stalls. Its errors do not quote
// the address, which may hold a signature.
func (c Client) Open(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{ctx: ctx, cancel: cancel, stall: c.Stall}
	body.timer = time.AfterFunc(c.Answer, func() { cancel(ErrSilent) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		body.Close()
		return nil, Permanent(withoutURL(err))
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "kubetest2-kops/"+buildinfo.Version())
	response, err := c.HTTP.Do(request)
	body.timer.Stop()
	if err != nil {
		body.Close()
		return nil, withoutURL(err)
	}
	body.body, response.Body = response.Body, body
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		return response, nil
	}
	body.Close()
	status := &StatusError{Code: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"))}
	// These are the codes of https://cloud.google.com/storage/docs/retry-strategy.
	if status.Code >= 500 || status.Code == http.StatusTooManyRequests || status.Code == http.StatusRequestTimeout {
		return nil, status
	}
	return nil, Permanent(status)
}

// Pause returns how long to wait after err, when the URL has failed that many times before.
func (c Client) Pause(err error, failures int) time.Duration {
	pause := c.FirstPause << failures
	pause -= rand.N(pause/4 + 1) // Jitter keeps parallel jobs from retrying together.
	if status, ok := errors.AsType[*StatusError](err); ok {
		return max(pause, status.retryAfter)
	}
	return pause
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

type watchedBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
}

// Read times only the host, and not what the caller does between reads.
func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	n, err := b.body.Read(p)
	b.timer.Stop()
	if err != nil && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	if b.body == nil {
		return nil
	}
	return b.body.Close()
}
