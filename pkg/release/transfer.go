package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// maxDownload is about eight times Kubernetes' largest test package.
const maxDownload = 4 << 30

// A transfer downloads one file, over as many attempts as it takes.
type transfer struct {
	client   *Client
	tempFile *tempFile
	// from and validator identify the file that the temporary file is the start of.
	from, validator string
	// published is the last checksum that any source gave.
	published string
	furthest  int64
}

// attempt leaves the whole file in the temporary file, checked against its published checksum.
func (t *transfer) attempt(ctx context.Context, address string) error {
	published, err := t.client.transport.checksum(ctx, address)
	if err != nil {
		return err
	}
	t.published = cmp.Or(published, t.published)
	if t.published == "" && t.client.needsChecksum(address) {
		return cmp.Or(t.client.transport.probe(ctx, address), errNoChecksum) // A file that is missing has no checksum either.
	}
	if err := t.receive(ctx, address); err != nil {
		if t.tempFile.size > t.furthest {
			t.furthest = t.tempFile.size
			return advanced{err}
		}
		return err
	}
	t.from = "" // A whole file is never resumed.
	if sum := t.tempFile.sum(); t.published != "" && sum != t.published {
		return fetch.Permanent(fmt.Errorf("its SHA-256 is %.12s, and the published one is %.12s", sum, t.published))
	}
	return nil
}

func (t *transfer) receive(ctx context.Context, address string) error {
	header := http.Header{}
	// Without a validator or a checksum, nothing would tell if two halves are of different files.
	if t.from == address && t.tempFile.size > 0 && t.validator+t.published != "" {
		header.Set("Range", fmt.Sprintf("bytes=%d-", t.tempFile.size))
		if t.validator != "" {
			header.Set("If-Range", t.validator)
		}
	}
	response, err := t.client.transport.open(ctx, address, header)
	if status, ok := errors.AsType[*fetch.StatusError](err); ok && status.Code == http.StatusRequestedRangeNotSatisfiable {
		t.from = ""
		return status
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode == http.StatusOK {
		t.from = address
		t.validator = cmp.Or(response.Header.Get("ETag"), response.Header.Get("Last-Modified"))
		if err := t.tempFile.restart(); err != nil {
			return err
		}
	} else if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.tempFile.size)) {
		t.from = ""
		return errors.New("the host sent another part than was asked for")
	}
	total := response.ContentLength
	if total >= 0 {
		total += t.tempFile.size
	}
	tooLarge := fetch.Permanent(fmt.Errorf("the file is over the limit of %d GiB", maxDownload>>30))
	if total > maxDownload {
		return tooLarge
	}
	_, err = io.CopyBuffer(writerFunc(func(p []byte) (int, error) {
		if t.tempFile.size == 0 {
			if err := rejectPage(p); err != nil {
				return 0, err
			}
		}
		if t.tempFile.size > maxDownload {
			return 0, tooLarge
		}
		if report := t.client.options.Progress; report != nil {
			report(ctx, path.Base(address), t.tempFile.size+int64(len(p)), total)
		}
		return t.tempFile.Write(p)
	}), fullReader{response.Body}, make([]byte, 256<<10))
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// A fullReader fills each buffer. TLS gives 16 KiB at a time, which would each cost a write.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}
