package machines

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/version"
)

// A standIn is a proxy that makes an API server report another version than its own. It changes no other answer.
type standIn struct {
	// backend is the API server's endpoint, and reports the version without a "v".
	backend, reports string
	identity         tls.Certificate
	authority        *x509.CertPool
}

func (s *storage) newStandIn(backend, reports string) (standIn, error) {
	identity, err := s.identity.TLS()
	if err != nil {
		return standIn{}, fmt.Errorf("reading the control plane's key: %w", err)
	}
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM(s.authority.Cert)
	return standIn{backend: backend, reports: reports, identity: identity, authority: authority}, nil
}

// serve answers on listener until ctx ends. A client with a valid certificate becomes the control plane's own user,
// as the administrator's certificate that kops exports allows. The API server judges any other client, such as one with a token.
func (s standIn) serve(ctx context.Context, listener net.Listener) error {
	certified, uncertified := s.proxy(s.identity), s.proxy()
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{s.identity}, ClientAuth: tls.RequestClientCert},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.trusts(r.TLS.PeerCertificates) {
				certified.ServeHTTP(w, r)
			} else {
				uncertified.ServeHTTP(w, r)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.ServeTLS(listener, "", "")
}

func (s standIn) trusts(chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: s.authority, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}

// proxy speaks HTTP/1.1 to the API server, since exec and port-forward switch protocols.
func (s standIn) proxy(certificates ...tls.Certificate) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: s.backend}) },
		Transport:      &http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.authority, Certificates: certificates}, MaxIdleConnsPerHost: 100},
		ModifyResponse: s.rewriteVersion, ErrorLog: log.New(io.Discard, "", 0),
	}
}

func (s standIn) rewriteVersion(response *http.Response) error {
	if path.Clean(response.Request.URL.Path) != "/version" || response.StatusCode != http.StatusOK {
		return nil
	}
	var info version.Info
	err := json.NewDecoder(response.Body).Decode(&info)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return fmt.Errorf("reading the API server's version: %w", err)
	}
	info.GitVersion, info.Minor = "v"+s.reports, strings.Split(s.reports, ".")[1]
	body, err := json.Marshal(info)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), -1
	response.Header.Del("Content-Length")
	return err
}
