package sandbox

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/releases"
)

// serveGateway owns port 443. At the gateway's address it is every host of the
// internet. At a machine's or a balancer's, it leads to that cluster's API server.
func (s *Sandbox) serveGateway(ctx context.Context, authority pki.Pair) error {
	listener, err := machines.Listen(ctx, 443)
	if err != nil {
		return err
	}
	var certificates sync.Map
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			isAWS := strings.HasSuffix(r.Host, ".amazonaws.com") || strings.HasSuffix(r.Host, ".api.aws")
			if isAWS && !slices.Contains(releases.AddressHosts, r.Host) {
				s.AWS.ServeHTTP(w, r)
			} else {
				s.Releases.ServeHTTP(w, r)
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

// A divertingListener accepts only the connections to the gateway's own address.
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
		go splice(l.ctx, conn, l.fleet.APIServer(machines.LocalHost(conn)))
	}
}

func splice(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	if address == "" {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}
