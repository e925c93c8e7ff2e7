package deployer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyAPublicAddressIsAccepted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/198.51.100.1" {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprintf(w, " %s\r\n", r.URL.Path[1:])
	}))
	defer server.Close()
	var services []string
	for _, answer := range []string{"html", "10.0.0.1", "100.64.0.1", "127.0.0.1", "0.0.0.0", "2001:db8::1", "198.51.100.1", "198.51.100.2"} {
		services = append(services, server.URL+"/"+answer)
	}
	if got, err := findPublicAddress(t.Context(), services); err != nil || got.String() != "198.51.100.2/32" {
		t.Errorf("got %v, %v", got, err)
	}
}
