package remove

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

func kubeconfigOf(t *testing.T, handler http.HandlerFunc) *api.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &api.Config{
		Clusters: map[string]*api.Cluster{"c": {Server: server.URL}}, Contexts: map[string]*api.Context{"c": {Cluster: "c"}}, CurrentContext: "c",
	}
}

func TestReadPolicies(t *testing.T) {
	const (
		nodes     = `{"kind": "NodeList", "apiVersion": "v1", "items": [{}, {"spec": {"providerID": "cloud:///zone/i-1"}}]}`
		firstPage = `{"metadata": {"continue": "-2"}, "items": [
			{"spec": {"deletionPolicy": "Delete", "volumeSnapshotRef": {"uid": "1"}}, "status": {"snapshotHandle": "projects/p/global/snapshots/ready"}},
			{"spec": {"deletionPolicy": "Retain", "source": {"snapshotHandle": "twice"}}}]}`
		secondPage = `{"items": [
			{"spec": {"deletionPolicy": "Delete", "volumeSnapshotRef": {"uid": "2"}}},
			{"spec": {"deletionPolicy": "Delete"}, "status": {"snapshotHandle": "twice"}}]}`
	)
	started := time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)
	machines := []sweep.Resource{{ID: "i-1", Created: started.Add(time.Hour)}, {ID: "i-2", Created: started}}
	for name, c := range map[string]struct {
		// bodies are keyed by the last part of the path, followed by the page's token.
		bodies map[string]string
		want   sweep.SnapshotPolicies
	}{
		"two pages": {
			map[string]string{"nodes": nodes, "volumesnapshotcontents": firstPage, "volumesnapshotcontents-2": secondPage},
			sweep.SnapshotPolicies{Answered: true, Deletes: map[string]bool{"ready": true, "snapshot-2": true, "twice": false}},
		},
		"no API":                 {map[string]string{"nodes": nodes}, sweep.SnapshotPolicies{Answered: true, NoAPISince: started}},
		"defined and not served": {bodies: map[string]string{"nodes": nodes, "volumesnapshotcontents.snapshot.storage.k8s.io": "{}"}},
		"a damaged page":         {bodies: map[string]string{"nodes": nodes, "volumesnapshotcontents": firstPage, "volumesnapshotcontents-2": "{"}},
		"another cluster": {
			bodies: map[string]string{"nodes": `{"kind": "NodeList", "apiVersion": "v1", "items": [{"spec": {"providerID": "cloud:///zone/xi-1"}}]}`},
		},
	} {
		own := kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
			body, found := c.bodies[path.Base(r.URL.Path)+r.FormValue("continue")]
			if !found {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, body)
		})
		got, err := readPolicies(t.Context(), own, machines, time.Minute)
		if !reflect.DeepEqual(got, c.want) || (err == nil) != c.want.Answered {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}

func TestReadPoliciesGivesUpOnASilentServer(t *testing.T) {
	own := kubeconfigOf(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(10 * time.Second):
		}
	})
	_, err := readPolicies(t.Context(), own, nil, 50*time.Millisecond)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
