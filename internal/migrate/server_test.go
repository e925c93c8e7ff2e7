package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	configMaps = "/api/v1/configmaps"
	secrets    = "/api/v1/secrets"
	widgets    = "/apis/a.example/v1/widgets"
	crds       = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	apis       = "/apis/apiregistration.k8s.io/v1/apiservices"
	// content is in the annotations of every object.
	content = "aHVudGVyMg=="
	// briefly is a retry period for tests that use it up.
	briefly = 240 * time.Millisecond
)

// A server is an API server whose objects are named o0, o1 and so on, in the namespace ns.
// A write changes an object's resourceVersion from 1 to 2.
type server struct {
	// documents and objects are by path.
	documents map[string]string
	objects   map[string]int
	pageSize  int
	// intercept may return another handler for a call. It is told how many such calls came before.
	intercept func(call string, before int) http.HandlerFunc

	mu    sync.Mutex
	calls map[string]int
}

func newServer(objects map[string]int) *server {
	const verbs = `"verbs": ["get", "list", "patch", "update"]`
	widgetList := `{"resources": [{"name": "widgets", "kind": "Widget", ` + verbs + `}]}`
	return &server{objects: objects, pageSize: 4, calls: map[string]int{}, documents: map[string]string{
		"/version": `{}`,
		"/apis":    `{"groups": [{"name": "a.example", "preferredVersion": {"version": "v2"}, "versions": [{"version": "v1"}, {"version": "v2"}]}]}`,
		"/api/v1": `{"resources": [{"name": "configmaps", "kind": "ConfigMap", ` + verbs + `}, {"name": "secrets", "kind": "Secret", ` + verbs + `},
			{"name": "events", ` + verbs + `}, {"name": "pods/status", ` + verbs + `}, {"name": "componentstatuses", "verbs": ["list"]}]}`,
		"/apis/a.example/v1": widgetList,
		"/apis/a.example/v2": widgetList,
		apis:                 `{"items": [{"spec": {"group": "a.example", "version": "v1"}}]}`,
		crds:                 widgetCRD(`"v1"`),
	}}
}

func widgetCRD(storedVersions string) string {
	return `{"items": [{"metadata": {"name": "widgets.a.example"}, "status": {"storedVersions": [` + storedVersions + `]},
		"spec": {"versions": [{"name": "v1", "served": true, "storage": true}, {"name": "v2", "served": true}]}}]}`
}

// ServeHTTP names a call as in "GET /api/v1/secrets", "GET /api/v1/secrets from 4" and "PATCH /api/v1/secrets/o1".
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	path, token := strings.Replace(r.URL.Path, "/namespaces/ns/", "/", 1), r.URL.Query().Get("continue")
	call := r.Method + " " + path
	if token != "" {
		call += " from " + token
	}
	s.mu.Lock()
	before := s.calls[call]
	s.calls[call]++
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if s.intercept != nil {
		if handler := s.intercept(call, before); handler != nil {
			handler(w, r)
			return
		}
	}
	const item = `{"metadata": {"namespace": "ns", "name": "o%d", "resourceVersion": "%d", "annotations": {"applied": "` + content + `"}}}`
	switch {
	case s.documents[path] != "":
		fmt.Fprint(w, s.documents[path])
	case r.Method == http.MethodPatch && string(body) == `{"metadata":{"resourceVersion":"1"}}` && path != r.URL.Path:
		fmt.Fprintf(w, item, 0, 2)
	case r.Method == http.MethodGet && r.URL.Query().Has("limit") && slices.Contains([]string{configMaps, secrets, widgets}, path):
		from, _ := strconv.Atoi(strings.TrimPrefix(token, "new-"))
		items, next := []string{}, ""
		for i := from; i < min(from+s.pageSize, s.objects[path]); i++ {
			items = append(items, fmt.Sprintf(item, i, 1))
		}
		if from+s.pageSize < s.objects[path] {
			next = strconv.Itoa(from + s.pageSize)
		}
		fmt.Fprintf(w, `{"metadata": {"continue": %q}, "items": [%s]}`, next, strings.Join(items, ","))
	default:
		http.Error(w, "unexpected "+call, http.StatusTeapot)
	}
}

// count returns the number of calls that start with prefix.
func (s *server) count(prefix string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for call, times := range s.calls {
		if strings.HasPrefix(call, prefix) {
			n += times
		}
	}
	return n
}

// always makes handler answer the calls that start with prefix.
func (s *server) always(prefix string, handler http.HandlerFunc) *server {
	s.intercept = func(call string, _ int) http.HandlerFunc {
		if strings.HasPrefix(call, prefix) {
			return handler
		}
		return nil
	}
	return s
}

// once makes handler answer the first of some calls.
func (s *server) once(wanted string, handler http.HandlerFunc) *server {
	s.intercept = func(call string, before int) http.HandlerFunc {
		if call == wanted && before == 0 {
			return handler
		}
		return nil
	}
	return s
}

func (s *server) migrate(ctx context.Context, options Options) (Result, error) {
	listener := httptest.NewServer(s)
	defer listener.Close()
	options.Rate = cmp.Or(options.Rate, 1e6)
	return Run(ctx, &rest.Config{Host: listener.URL}, options)
}

// passes migrates, and expects that nothing fails or warns.
func (s *server) passes(t *testing.T, options Options) Result {
	t.Helper()
	result, err := s.migrate(t.Context(), options)
	if err != nil || result.Failed != 0 || len(result.Warnings) != 0 {
		t.Fatalf("got %v, warnings %q, error %v", result, result.Warnings, err)
	}
	return result
}

func answer(err *apierrors.StatusError) http.HandlerFunc {
	status := err.ErrStatus
	status.Kind, status.APIVersion = "Status", "v1"
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func statusError(code int32, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message}}
}

func expired(token string) http.HandlerFunc {
	err := apierrors.NewResourceExpired("The provided continue parameter is too old")
	err.ErrStatus.Continue = token
	return answer(err)
}

// plain answers as a proxy does, without a Status.
func plain(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", code) }
}

func hangUp(w http.ResponseWriter, _ *http.Request) {
	if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
		connection.Close()
	}
}

// deadWebhook is in the API server's words.
var deadWebhook = statusError(500, `Internal error occurred: failed calling webhook "hook.example": failed to call webhook: `+
	`Post "https://hook.ns.svc:443/?timeout=10s": no endpoints available for service "hook"`)
