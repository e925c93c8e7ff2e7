package test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const (
	gcsURL    = sandbox.ObjectsURL
	boskosURL = sandbox.BoskosURL
)

// withGoogle adds Google's APIs, Boskos, the projects "mine" and "second", and buckets to a configuration.
func withGoogle(t testing.TB, config sandbox.Config, buckets ...string) sandbox.Config {
	needs(t, func(b *tools.Cache) { b.Google = true })
	config.Google = &sandbox.GoogleConfig{Projects: []string{"mine", "second"}, Buckets: buckets}
	return config
}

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
	if response.StatusCode >= http.StatusMultipleChoices {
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

func (w *world) expectProject(state string) {
	w.Helper()
	w.matches("Boskos' count", must(w.http("GET", boskosURL+"/metric?type=gce-project", ""))(w), `"current":\{"`+state+`":1\}`)
}

func (w *world) putObject(bucket, object, text string) {
	must(w.http("POST", gcsURL+"/upload/storage/v1/b/"+bucket+"/o?uploadType=media&name="+url.QueryEscape(object), text))(w)
}

// deleteObjects empties a bucket.
func (w *world) deleteObjects(bucket string) {
	var list struct{ Items []struct{ Name string } }
	w.check(json.Unmarshal([]byte(must(w.http("GET", gcsURL+"/storage/v1/b/"+bucket+"/o", ""))(w)), &list))
	for _, object := range list.Items {
		must(w.http("DELETE", objectURL(bucket, object.Name), ""))(w)
	}
}
