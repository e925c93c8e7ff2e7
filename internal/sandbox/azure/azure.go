// Package azure emulates Azure's tokens, a generic store of ARM resources, and the part of Blob storage that kops and
// the deployer use. It answers any other call with an error, and tells the user.
package azure

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

const (
	// Subscription is the only one.
	Subscription = "00000000-0000-4000-8000-000000000001"
	tenant       = "00000000-0000-4000-8000-000000000002"
	// storageGroup holds the storage accounts.
	storageGroup = "/subscriptions/" + Subscription + "/resourceGroups/state"
	// pageSize is small, so that a client which reads only one page misses something.
	pageSize = 3
)

// Variables select a service principal with a secret. With those, the SDK tries no other credential, and so never
// asks a metadata address.
var Variables = []string{
	"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential", "AZURE_SUBSCRIPTION_ID=" + Subscription, "AZURE_TENANT_ID=" + tenant,
	"AZURE_CLIENT_ID=00000000-0000-4000-8000-000000000003", "AZURE_CLIENT_SECRET=sandbox-azure-secret",
}

// A Server is the handler for each host that Serves accepts.
type Server struct {
	*emulated.Gate
	now func() time.Time
	// terminate is how long the deletion of machines takes.
	terminate time.Duration

	// mu guards the rest.
	mu sync.Mutex
	// resources are keyed by their IDs in lower case.
	resources map[string]*resource
	// blobs are keyed by ACCOUNT/CONTAINER/NAME.
	blobs  map[string]blob
	serial int
}

// New returns a subscription that holds the storage accounts. Each has every container.
func New(gate *emulated.Gate, now func() time.Time, terminate time.Duration, accounts []string) *Server {
	s := &Server{Gate: gate, now: now, terminate: terminate, resources: map[string]*resource{}, blobs: map[string]blob{}}
	s.put(storageGroup, &resource{Location: "uksouth"})
	for _, account := range accounts {
		s.put(storageGroup+"/providers/Microsoft.Storage/storageAccounts/"+account, &resource{Location: "uksouth"})
	}
	return s
}

const loginHost, managementHost, blobHosts = "login.microsoftonline.com", "management.azure.com", ".blob.core.windows.net"

// Serves reports whether a host is Azure's.
func Serves(host string) bool {
	return host == loginHost || host == managementHost || strings.HasSuffix(host, blobHosts)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Host {
	case loginHost:
		s.serveLogin(w, r)
	case managementHost:
		s.serveManagement(w, r)
	default:
		s.serveBlobs(w, r)
	}
}

func (s *Server) serveLogin(w http.ResponseWriter, r *http.Request) {
	const base = "https://" + loginHost + "/" + tenant
	var answer string
	switch r.URL.Path {
	case "/common/discovery/instance":
		answer = `{"tenant_discovery_endpoint": "` + base + `/v2.0/.well-known/openid-configuration"}`
	case "/" + tenant + "/v2.0/.well-known/openid-configuration":
		answer = `{"issuer": "` + base + `/v2.0", "token_endpoint": "` + base + `/oauth2/v2.0/token", "authorization_endpoint": "` + base + `/oauth2/v2.0/authorize"}`
	case "/" + tenant + "/oauth2/v2.0/token":
		answer = `{"access_token": "sandbox-azure-token", "token_type": "Bearer", "expires_in": 3600}`
	default:
		writeRefusal(w, s.Unplayed(r))
		return
	}
	emulated.WriteJSON(w, http.StatusOK, json.RawMessage(answer))
}

func writeRefusal(w http.ResponseWriter, refusal *emulated.Refusal) {
	type detail struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("X-Ms-Error-Code", refusal.Code)
	emulated.WriteJSON(w, refusal.Status, map[string]detail{"error": {refusal.Code, refusal.Message}})
}
