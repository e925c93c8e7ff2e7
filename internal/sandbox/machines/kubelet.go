package machines

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
)

const kubeletPort = 10250

// LocalHost is the address that the client of conn dialled.
func LocalHost(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	return host
}

// Listen listens on every address of the sandbox's network, until ctx ends.
func Listen(ctx context.Context, port int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, fmt.Errorf("listening on port %d: %w", port, err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	return listener, nil
}

// ServeKubelets answers health checks and log requests for every machine.
func (f *Fleet) ServeKubelets(ctx context.Context, authority pki.Pair) error {
	pair, err := authority.Issue(pkix.Name{CommonName: "kubelet"})
	if err != nil {
		return err
	}
	cert, err := pair.TLS()
	if err != nil {
		return err
	}
	listener, err := Listen(ctx, kubeletPort)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, f.containerLog(r.PathValue("container")))
	})
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if f.lacksCertificate(LocalHost(hello.Conn)) {
				return nil, errors.New("no serving certificate") // The client sees "tls: internal error".
			}
			return &cert, nil
		}},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends when the listener closes.
	return nil
}

func (f *Fleet) lacksCertificate(address string) bool {
	m, _ := f.at(address)
	f.mu.Lock()
	c := f.clusterOf(m)
	f.mu.Unlock()
	return c != nil && isFaultTarget(m, c.members()) && f.Faults.Trigger(fault.KubeletNoCert)
}

func (f *Fleet) containerLog(container string) string {
	text := fmt.Sprintf("level=info msg=\"%s started in the sandbox\"\n", container)
	if (container == "external-dns" || container == "dns-controller") && f.Faults.Trigger(fault.DNSNeverWritten) {
		text += "level=error msg=\"AccessDenied: not authorized to perform route53:ChangeResourceRecordSets\"\n"
	}
	return text
}
