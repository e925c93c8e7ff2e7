package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const (
	gcsURL    = "http://127.0.0.1:4443"
	boskosURL = "http://127.0.0.1:8080"
)

func needsServices(t *testing.T) { needs(t, func(b *tools.Box) { b.Development = true }) }

func (w *world) http(method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(w.ctx, method, url, strings.NewReader(body))
	w.check(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(answer), err
}

func (w *world) awaitURL(url, holding string) {
	w.Helper()
	w.check(poll.For(w.ctx, 2*time.Minute, 50*time.Millisecond, func(context.Context) error {
		if answer, err := w.http("GET", url, ""); err != nil || !strings.Contains(answer, holding) {
			return fmt.Errorf("%s answers %q, %w", url, answer, err)
		}
		return nil
	}))
}

// startGCS runs fake-gcs-server, which also answers for its buckets at storage.googleapis.com.
// It has no IAM, so the policies are taken here; the result counts those that make a bucket public.
func (w *world) startGCS(buckets ...string) (madePublic *atomic.Int32) {
	w.start(box.FakeGCS(), "-scheme=http", "-host=127.0.0.1", "-port=4443", "-backend=memory", "-log-level=error", "-external-url="+gcsURL)
	w.awaitURL(gcsURL+"/storage/v1/b", "")
	for _, bucket := range buckets {
		must(w.http("POST", gcsURL+"/storage/v1/b?project=p", `{"name": "`+bucket+`"}`))(w)
	}
	madePublic = new(atomic.Int32)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(gcsURL))(w))
	labels := &labelKeeper{next: proxy}
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/iam") {
			labels.ServeHTTP(out, r)
			return
		}
		if policy, _ := io.ReadAll(r.Body); strings.Contains(string(policy), "allUsers") {
			madePublic.Add(1)
		}
		fmt.Fprint(out, "{}")
	}))
	w.Cleanup(front.Close)
	w.setenv("STORAGE_EMULATOR_HOST=" + front.URL)
	w.Releases.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		bucket, object, _ := strings.Cut(r.URL.Path[1:], "/")
		if r.Host != "storage.googleapis.com" || !strings.Contains(w.buckets(), bucket) {
			return false
		}
		r.URL = must(url.Parse(objectURL(bucket, object)))(w)
		proxy.ServeHTTP(out, r)
		return true
	})
	return madePublic
}

// A labelKeeper adds to fake-gcs-server the labels of buckets, which it drops.
type labelKeeper struct {
	next   http.Handler
	labels sync.Map
}

func (k *labelKeeper) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	name, isBucket := strings.CutPrefix(r.URL.Path, "/storage/v1/b/")
	switch body, known := k.labels.Load(name); {
	case r.Method == http.MethodPost && r.URL.Path == "/storage/v1/b":
		data, _ := io.ReadAll(r.Body)
		var bucket struct{ Name string }
		_ = json.Unmarshal(data, &bucket)
		k.labels.LoadOrStore(bucket.Name, string(data))
		r.Body = io.NopCloser(strings.NewReader(string(data)))
	case isBucket && known && r.Method == http.MethodGet:
		fmt.Fprint(out, body)
		return
	case isBucket && r.Method == http.MethodDelete:
		k.labels.Delete(name)
	}
	k.next.ServeHTTP(out, r)
}

func objectURL(bucket, object string) string {
	return gcsURL + "/storage/v1/b/" + bucket + "/o/" + url.PathEscape(object) + "?alt=media"
}

// buckets returns the names of the GCS buckets, separated by spaces.
func (w *world) buckets() string {
	var list struct{ Items []struct{ Name string } }
	w.check(json.Unmarshal([]byte(must(w.http("GET", gcsURL+"/storage/v1/b", ""))(w)), &list))
	var names []string
	for _, bucket := range list.Items {
		names = append(names, bucket.Name)
	}
	return strings.Join(names, " ")
}

// startBoskos runs the real Boskos with one free project.
func (w *world) startBoskos() {
	config := w.write("boskos.yaml", "resources: [{type: gce-project, state: free, names: [leased]}]")
	w.start(box.Boskos(), "--in_memory", "--config="+config, "--log-level=error")
	w.awaitURL(boskosURL+"/metric?type=gce-project", `"free":1`)
}

func (w *world) expectProject(state string) {
	w.Helper()
	w.matches("Boskos' count", must(w.http("GET", boskosURL+"/metric?type=gce-project", ""))(w), `"current":\{"`+state+`":1\}`)
}
