package deployer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestACordonedNodeGetsMinutesToGo(t *testing.T) {
	for cordoned, want := range map[string]time.Duration{"": 15 * time.Second, `{"metadata": {"name": "old"}}`: 3 * time.Minute} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"kind": "NodeList", "apiVersion": "v1", "items": [%s]}`, cordoned)
		}))
		t.Cleanup(server.Close)
		got := lingerLimit(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}))
		if got != want {
			t.Errorf("with the cordoned nodes [%s], the limit is %s", cordoned, got)
		}
	}
}
