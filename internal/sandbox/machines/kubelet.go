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
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines/bootlog"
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
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", f.serveContainerLog)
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

// serveContainerLog answers 400, as a kubelet does, for a container that has not started or has no previous run.
func (f *Fleet) serveContainerLog(w http.ResponseWriter, r *http.Request) {
	var m machine
	if address, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		m, _ = f.at(address.IP.String())
	}
	logs := f.logsOf(m)
	pod := bootlog.Pod{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod"), Container: r.PathValue("container")}
	if i := slices.IndexFunc(logs.Pods, func(p bootlog.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name }); i >= 0 {
		pod = logs.Pods[i]
	}
	switch {
	case pod.Crashes():
	case r.FormValue("previous") == "true":
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", pod.Container, pod.Name), http.StatusBadRequest)
		return
	case pod.Waiting != "":
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start: %s", pod.Container, pod.Name, pod.Waiting), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	lines := slices.Collect(strings.Lines(logs.PodLog(pod)))
	tail, err := strconv.Atoi(r.FormValue("tailLines"))
	if err == nil && tail >= 0 {
		lines = lines[max(0, len(lines)-tail):]
	}
	fmt.Fprint(w, strings.Join(lines, ""))
}

// Splice joins client to the server at address until either closes. It closes client at once if address is "".
func Splice(ctx context.Context, client net.Conn, address string) {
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
