package target

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// newCluster has an API server of v1.34.3 that fails its first requests, and a kops that runs script, unless that is "".
func newCluster(t *testing.T, failures int, script string) *Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		failures--
		if failures >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, `{"gitVersion": "v1.34.3"}`)
	}))
	t.Cleanup(server.Close)
	dir, config := t.TempDir(), &rest.Config{Host: server.URL}
	if script != "" {
		if err := os.WriteFile(filepath.Join(dir, "kops"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return &Cluster{Name: "a.b", REST: config, Client: kubernetes.NewForConfigOrDie(config), env: environ.Env{"PATH=" + dir}}
}

func TestWhatCountsAsProofOfTheVersion(t *testing.T) {
	const (
		good   = `echo '{"metadata": {"name": "a.b"}, "spec": {"kubernetesVersion": "1.34.3"}}'`
		absent = `echo 'Error: cluster not found "a.b"' >&2; exit 1`
		flaky  = `mkdir "$0.asked" && exit 1; ` + good
	)
	for name, c := range map[string]struct {
		failures       int
		kops, recorded string
		expected       Expectation
		want           failure.Rule
	}{
		"a script's own upgrade":          {kops: good, recorded: "v1.33.4", expected: Expectation{Version: "1.33.4"}},
		"a brief outage of the server":    {failures: 1, kops: good},
		"a brief outage of the store":     {kops: flaky, recorded: "v1.33.4"},
		"a server that need not answer":   {failures: 1, expected: Expectation{Version: "1.35.0", MayBeDown: true}},
		"a record whose spec is gone":     {kops: absent, recorded: "v1.34.3", want: failure.VersionUnknown},
		"no kops, and the same on record": {recorded: "v1.34.3"},
		"no kops, and another on record":  {recorded: "v1.35.0", want: failure.WrongVersion},
		"only a flag":                     {kops: absent, expected: Expectation{Version: "1.35.0"}, want: failure.WrongVersion},
		"nothing names a version":         {kops: absent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := newCluster(t, c.failures, c.kops)
			if c.recorded != "" {
				cluster.Record = record.Record{RunInfo: owner.RunInfo{Run: "1"}, Kubernetes: release.Release{Version: c.recorded}}
			}
			err := cluster.Verify(t.Context(), c.expected)
			var got failure.Rule
			for _, cause := range failure.In(err) {
				got = cause.Rule
			}
			if got != c.want || (err == nil) != (c.want == "") {
				t.Errorf("got %v with the cause %q, want %q", err, got, c.want)
			}
		})
	}
}
