package google

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"

	"google.golang.org/api/oauth2/v2"
)

const callerEmail = "caller@" + Project + ".iam.gserviceaccount.com"

// Credentials returns a new key file for GOOGLE_APPLICATION_CREDENTIALS. The emulator accepts any token.
func Credentials() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, fmt.Errorf("making a service account key: %w", err)
	}
	return json.Marshal(map[string]string{
		"type": "service_account", "project_id": Project, "client_email": callerEmail, "private_key_id": "sandbox",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"token_uri":   "https://oauth2.googleapis.com/token",
	})
}

func (s *Server) routeTokens() {
	s.mux.HandleFunc("POST oauth2.googleapis.com/token", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, json.RawMessage(`{"access_token": "sandbox-token", "token_type": "Bearer", "expires_in": 3600}`))
	})
	s.mux.HandleFunc("www.googleapis.com/oauth2/v2/tokeninfo", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, oauth2.Tokeninfo{Email: callerEmail})
	})
}
