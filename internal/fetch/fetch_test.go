package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// get serves the answers in turn, and repeats the last.
func get(ctx context.Context, t *testing.T, stall time.Duration, answers ...http.HandlerFunc) (text string, requests int, err error) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answers[min(int(count.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	client := New()
	client.FirstPause, client.Stall = time.Microsecond, stall
	body, err := client.Get(ctx, server.URL)
	if err != nil {
		return "", int(count.Load()), err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), int(count.Load()), err
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// sends announces ten bytes, and so breaks off if text is shorter.
func sends(etag, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		w.Header().Set("ETag", etag)
		_, _ = io.WriteString(w, text)
	}
}

func stalls(w http.ResponseWriter, r *http.Request) {
	sends("a", "012")(w, r)
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func TestRetries(t *testing.T) {
	const all = "0123456789"
	for name, c := range map[string]struct {
		answers  []http.HandlerFunc
		requests int
		want     error
	}{
		"passing errors": {[]http.HandlerFunc{status(503), status(429), status(408), sends("a", all)}, 4, nil},
		"broken body":    {[]http.HandlerFunc{sends("a", "0123"), status(500), sends("a", all)}, 3, nil},
		"changed file":   {[]http.HandlerFunc{sends("a", "0123"), sends("b", all)}, 2, errChanged},
		"always broken":  {[]http.HandlerFunc{sends("a", "0123")}, MaxTries, io.ErrUnexpectedEOF},
		"missing":        {[]http.HandlerFunc{status(404)}, 1, fs.ErrNotExist},
		"denied":         {[]http.HandlerFunc{status(403)}, 1, fs.ErrPermission},
		"down":           {[]http.HandlerFunc{status(502), status(502), status(502), status(502), status(502), sends("a", all)}, MaxTries, nil},
	} {
		text, requests, err := get(t.Context(), t, time.Minute, c.answers...)
		if !errors.Is(err, c.want) || requests != c.requests || err == nil && text != all || errors.Is(err, fs.ErrNotExist) != (name == "missing") {
			t.Errorf("%s: got %q and %v after %d requests", name, text, err, requests)
		}
	}
}

func TestAStalledServer(t *testing.T) {
	if _, _, err := get(t.Context(), t, 20*time.Millisecond, stalls); !errors.Is(err, ErrSilent) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, _, err := get(ctx, t, time.Hour, stalls); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
