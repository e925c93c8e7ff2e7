package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// maxSmallFile bounds markers and checksum files.
const maxSmallFile = 4 << 10

// isMissing includes 403, which buckets answer when they may not be listed.
func isMissing(err error) bool {
	status, ok := errors.AsType[*fetch.StatusError](err)
	return ok && (status.Code == http.StatusNotFound || status.Code == http.StatusForbidden)
}

// open asks for the bytes as they are stored, which checksums and ranges are of.
func (t *transport) open(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	header.Set("Accept-Encoding", "identity")
	return t.Open(ctx, address, header)
}

// readSmall returns a marker or a checksum file, and when it last changed.
func (t *transport) readSmall(ctx context.Context, address string) ([]byte, time.Time, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.Answer, fetch.ErrSilent)
	defer cancel()
	response, err := t.open(ctx, address, http.Header{"Cache-Control": {"no-cache"}})
	if err != nil {
		return nil, time.Time{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxSmallFile+1))
	if len(body) > maxSmallFile {
		err = fetch.Permanent(fmt.Errorf("the answer is over the limit of %d bytes", maxSmallFile))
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
	response, err := t.open(ctx, address, http.Header{"Range": {"bytes=0-511"}})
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
