package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/realnode"
)

// serveGateway listens on port 443. At the gateway's address, it serves every internet host. At the address of a
// machine or a load balancer, it forwards the connection to that cluster's API server.
// AWS_ENDPOINT_URL cannot replace it: kops asks for dual-stack S3, which the SDK refuses with a custom endpoint.
func (s *Sandbox) serveGateway(ctx context.Context, authority pki.Pair) error {
	listener, err := machines.Listen(ctx, 443)
	if err != nil {
		return err
	}
	s.AWS.SSM.Connect.AcceptKey = s.fleet.AcceptKey
	localhost, err := authority.Issue(pkix.Name{CommonName: "localhost"}, "127.0.0.1")
	if err != nil {
		return err
	}
	images := &realnode.Registry{Tools: s.config.Tools, Localhost: localhost, Say: s.say}
	var certificates sync.Map
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			cloud := s.cloudAt(r.Host)
			switch {
			case s.config.Tools.RealNodes && realnode.IsPull(r):
				images.ServeHTTP(w, r)
			case cloud == nil:
				s.Releases.ServeHTTP(w, r)
			case poll.Sleep(r.Context(), s.config.Latency) == nil:
				s.serveDated(cloud, w, r)
			}
		}),
	}
	config := &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		mint, _ := certificates.LoadOrStore(hello.ServerName, sync.OnceValues(func() (*tls.Certificate, error) {
			pair, err := authority.Issue(pkix.Name{CommonName: "gateway"}, hello.ServerName)
			if err != nil {
				return nil, err
			}
			cert, err := pair.TLS()
			return &cert, err
		}))
		return mint.(func() (*tls.Certificate, error))()
	}}
	// It ends when the listener closes.
	go func() { _ = server.Serve(tls.NewListener(divertingListener{listener, ctx, s.fleet}, config)) }()
	return nil
}

// A divertingListener returns only connections to the gateway's own address, and forwards the others to API servers.
type divertingListener struct {
	net.Listener
	ctx   context.Context
	fleet *machines.Fleet
}

func (l divertingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || machines.LocalHost(conn) == dnsd.GatewayAddress {
			return conn, err
		}
		go machines.Splice(l.ctx, conn, l.fleet.APIServer(machines.LocalHost(conn)))
	}
}
