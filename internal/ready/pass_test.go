package ready

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestSurveyGoesOnAfterAFailure(t *testing.T) {
	answering := func(name string, answer error, after ...string) gate {
		return gate{name: name, after: after, check: func(context.Context) error { return answer }}
	}
	answers, _ := askEach(t.Context(), []gate{
		answering("a", ErrNotAllowed),
		answering("b", waiting("x", "y"), "a"),
		answering("c", nil, "b"),
		answering("d", nil, "c"),
		answering("e", errors.New("timeout"), "a"),
		answering("f", waiting("x", "y")),
		answering("g", nil, "f"),
	}, answering(Kops, nil), Options{Warn: []string{"f"}})
	var got string
	for _, answer := range answers {
		got += fmt.Sprintf("%s=%s ", answer.Gate, answer.Verdict)
	}
	if want := "a=warned b=failed c=not-asked d=not-asked e=unknown f=warned g=passed kops=not-asked "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestRepeatedPassesListTheClusterOnce(t *testing.T) {
	var lists atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			<-r.Context().Done()
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			lists.Add(1)
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "never-ready"}}]}`)
		case strings.HasSuffix(r.URL.Path, "/apiservices"):
			fmt.Fprint(w, `{"kind": "APIServiceList", "items": []}`)
		default:
			fmt.Fprint(w, `{"items": []}`)
		}
	}))
	defer server.Close()
	options := Options{Skip: slices.DeleteFunc(Gates(), func(gate string) bool { return gate == Nodes })}
	_, err := Run(t.Context(), Cluster{REST: &rest.Config{Host: server.URL}}, options.Once(1500*time.Millisecond))
	if !strings.Contains(fmt.Sprint(err), "never-ready") || lists.Load() != 1 {
		t.Errorf("listed the nodes %d times, and got %v", lists.Load(), err)
	}
}
