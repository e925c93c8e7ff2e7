package gce

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func TestTheKeyAndItsTokensAreMasked(t *testing.T) {
	token := rand.Text()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token)
	}))
	defer server.Close()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	path := filepath.Join(t.TempDir(), "key.json")
	account := map[string]string{"type": "service_account", "client_email": "me@example.com", "private_key": text, "token_uri": server.URL}
	if err := safefile.WriteJSON(path, account, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)

	client, err := newClient(t.Context(), compute.NewService)
	if err != nil {
		t.Fatal(err)
	}
	client.BasePath = server.URL
	_, err = client.Projects.Get("p").Do()
	if got := redact.New(nil).String(token + " " + strings.Split(text, "\n")[10]); got != "[redacted] [redacted]" || err != nil {
		t.Errorf("got %q: %v", got, err)
	}
}
