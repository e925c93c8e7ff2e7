package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// longestPause keeps a server's Retry-After from holding up a person.
const longestPause = 30 * time.Second

var errChanged = errors.New("the file changed while it was read")

// A Body is the content at a URL, without its gzip content encoding. It connects again when it breaks off.
type Body struct {
	// Header is that of the first answer.
	Header http.Header

	// ctx is here because Read takes none.
	ctx     context.Context
	client  Client
	address string
	tries   int
	offset  int64
	failure error
	current io.ReadCloser
}

// Get returns the content at address.
func (c Client) Get(ctx context.Context, address string) (*Body, error) {
	b := &Body{ctx: ctx, client: c, address: address}
	if err := b.retry(b.connect()); err != nil {
		return nil, err
	}
	return b, nil
}

// retry connects again for as long as err may pass.
func (b *Body) retry(err error) error {
	for err != nil && b.tries < MaxTries && !IsPermanent(err) {
		pause := min(b.client.Pause(err, b.tries-1), longestPause)
		if cause := poll.Sleep(b.ctx, pause); cause != nil {
			return cause
		}
		err = b.connect()
	}
	return err
}

// connect skips what has been read. It cannot ask for a range, because offsets count decoded bytes.
func (b *Body) connect() error {
	b.tries++
	response, err := b.client.Open(b.ctx, b.address, nil)
	if err != nil {
		return err
	}
	if b.Header == nil {
		b.Header = response.Header
	}
	_, err = io.CopyN(io.Discard, response.Body, b.offset)
	if errors.Is(err, io.EOF) || response.Header.Get("ETag") != b.Header.Get("ETag") {
		err = Permanent(errChanged)
	}
	if err != nil {
		response.Body.Close()
		return err
	}
	b.current = response.Body
	return nil
}

func (b *Body) Read(p []byte) (int, error) {
	for b.failure == nil {
		n, err := b.current.Read(p)
		b.offset += int64(n)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		b.current.Close()
		b.failure = b.retry(err)
		if n > 0 {
			return n, nil
		}
	}
	return 0, b.failure
}

// Close ends the request.
func (b *Body) Close() error {
	b.failure = fs.ErrClosed
	return b.current.Close()
}
