package test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
)

// A lateEnd is the end of a request's body, which comes a second late unless the answer is there first.
type lateEnd struct {
	answered context.Context
	outrun   chan bool
}

func (e lateEnd) Read([]byte) (int, error) {
	e.outrun <- poll.Sleep(e.answered, time.Second) != nil
	return 0, io.EOF
}

func TestMotoAnswersOnlyOnceTheRequestIsRead(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const noChange = "{}"
		answered, answer := context.WithCancel(w.ctx)
		end := lateEnd{answered, make(chan bool, 1)}
		request := must(http.NewRequestWithContext(w.ctx, http.MethodPost, "http://moto/_sandbox/settings", io.MultiReader(strings.NewReader(noChange), end)))(w)
		request.ContentLength = int64(len(noChange))
		response, err := moto.Transport{}.RoundTrip(request)
		answer()
		w.check(err)
		defer response.Body.Close()
		if outrun := <-end.outrun; outrun || response.StatusCode != http.StatusOK {
			w.Errorf("the answer is %s; it came before the request's end was read: %t", response.Status, outrun)
		}
	})
}
