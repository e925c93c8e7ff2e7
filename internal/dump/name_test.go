package dump

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestANameThatMayLackItsRecordIsNotUsed(t *testing.T) {
	for _, avoidsName := range []bool{false, true} {
		var wasAsked atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { wasAsked.Store(true) }))
		t.Cleanup(server.Close)
		config := api.Config{
			Clusters: map[string]*api.Cluster{"c": {Server: server.URL}}, Contexts: map[string]*api.Context{"c": {Cluster: "c"}}, CurrentContext: "c",
		}
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := clientcmd.WriteToFile(config, path); err != nil {
			t.Fatal(err)
		}
		source := Source{Kubeconfig: path, Kops: kops.Client{Commands: kops.Commands{Cluster: "c"}}, AvoidsName: avoidsName}
		_, err := newDumper(t.Context(), source).api()
		if wasAsked.Load() == avoidsName {
			t.Errorf("with AvoidsName %t, the server was asked: %t (%v)", avoidsName, wasAsked.Load(), err)
		}
	}
}
