package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/buildinfo"
)

// maxSmallFile bounds markers and checksum files.
const maxSmallFile = 4 << 10

type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", e.code, http.StatusText(e.code))
}

// isMissing includes 403, which buckets answer when they may not be listed.
func isMissing(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && (status.code == http.StatusNotFound || status.code == http.StatusForbidden)
}

// open sends one request and returns a successful response, whose body fails if it stalls.
func (t *transport) open(ctx context.Context, method, address string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{ctx: ctx, cancel: cancel, stall: t.timing.stall}
	body.timer = time.AfterFunc(t.timing.answer, func() { cancel(errors.New("the host stopped answering")) })
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		body.Close()
		return nil, permanent(err)
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("User-Agent", "kubetest2-kops/"+buildinfo.Version())
	response, err := t.http.Do(request)
	if err != nil {
		body.Close()
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return nil, err
	}
	body.body, response.Body = response.Body, body
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		return response, nil
	}
	body.Close()
	status := &statusError{code: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"))}
	if status.code >= 500 || status.code == http.StatusTooManyRequests || status.code == http.StatusRequestTimeout {
		return nil, status
	}
	return nil, permanent(status)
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

// readSmall returns a marker or a checksum file, and when it last changed.
func (t *transport) readSmall(ctx context.Context, address string) ([]byte, time.Time, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timing.answer, errors.New("the host stopped answering"))
	defer cancel()
	response, err := t.open(ctx, http.MethodGet, address, http.Header{"Cache-Control": {"no-cache"}})
	if err != nil {
		return nil, time.Time{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxSmallFile+1))
	if len(body) > maxSmallFile {
		err = permanent(fmt.Errorf("the answer is over the limit of %d bytes", maxSmallFile))
	}
	modified, _ := http.ParseTime(response.Header.Get("Last-Modified")) // Zero if absent.
	return body, modified, err
}

// find returns the first of addresses that has a file, without downloading it.
func (t *transport) find(ctx context.Context, wanted string, addresses []string) (string, error) {
	return t.firstOf(ctx, wanted, addresses, t.probe)
}

// probe checks that address has a file. It reads the start of it, since some proxies and signed URLs refuse HEAD.
func (t *transport) probe(ctx context.Context, address string) error {
	response, err := t.open(ctx, http.MethodGet, address, http.Header{"Range": {"bytes=0-511"}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, 512))
	if err != nil {
		return err
	}
	return rejectPage(start)
}
