package machines

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
)

// A ControlPlane is a running etcd and API server.
type ControlPlane struct {
	Endpoint string
	// Etcd is the URL of etcd's client API, which needs no credentials.
	Etcd string
	// Config and Client have administrator rights.
	Config *rest.Config
	Client kubernetes.Interface

	tools tools.Cache
	dir   string
}

// ports counts the allocated ports. The sandbox has its own network, so no other program uses them.
var ports atomic.Int32

func nextPort() string { return strconv.Itoa(int(20000 + ports.Add(1))) }

// StartControlPlane runs etcd and the API server in group, with certificates from authority, and waits until they are ready.
func StartControlPlane(ctx context.Context, group *errgroup.Group, toolCache tools.Cache, dir string, authority pki.Pair, hosts ...string) (*ControlPlane, error) {
	// The control plane uses one key pair for serving, for signing tokens and as every internal client's identity.
	identity, err := authority.Issue(pkix.Name{CommonName: "control-plane", Organization: []string{"system:masters"}}, append(hosts, "127.0.0.1")...)
	if err != nil {
		return nil, err
	}
	port := nextPort()
	p := &ControlPlane{Endpoint: net.JoinHostPort("127.0.0.1", port), tools: toolCache, dir: dir}
	ca, cert, key := p.file("ca.crt"), p.file("identity.crt"), p.file("identity.key")
	err = errors.Join(
		safefile.Write(ca, authority.Cert, 0o600), safefile.Write(cert, identity.Cert, 0o600), safefile.Write(key, identity.Key, 0o600),
		clientcmd.WriteToFile(clientcmdapi.Config{
			CurrentContext: "local",
			Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
			Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: "https://" + p.Endpoint, CertificateAuthority: ca}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {ClientCertificate: cert, ClientKey: key}},
		}, p.file("kubeconfig")))
	if err != nil {
		return nil, err
	}
	p.Config = &rest.Config{
		Host: "https://" + p.Endpoint, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: authority.Cert, CertData: identity.Cert, KeyData: identity.Key},
	}
	if p.Client, err = kubernetes.NewForConfig(p.Config); err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}

	etcd := "http://127.0.0.1:" + nextPort()
	p.Etcd = etcd
	group.Go(func() error {
		return p.serve(ctx, toolCache.Etcd(), "--data-dir="+p.file("etcd-data"), "--unsafe-no-fsync", "--log-level=warn",
			"--heartbeat-interval=10", "--election-timeout=50",
			"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:"+nextPort())
	})
	group.Go(func() error {
		return p.serve(ctx, toolCache.Conda("kube-apiserver"), "--etcd-servers="+etcd,
			"--bind-address=127.0.0.1", "--secure-port="+port, "--advertise-address=192.0.2.3",
			"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--client-ca-file="+ca,
			"--service-account-key-file="+cert, "--service-account-signing-key-file="+key, "--service-account-issuer=https://kubernetes.default",
			"--service-cluster-ip-range=100.64.0.0/13", "--kubelet-preferred-address-types=InternalIP",
			// There is no kube-proxy, so services are reached by their endpoints.
			"--enable-aggregator-routing", "--allow-privileged", "--enable-priority-and-fairness=false",
			// The node lifecycle controller does not run, so nothing would remove the not-ready taint.
			"--disable-admission-plugins=TaintNodesByCondition")
	})
	err = poll.For(ctx, 3*time.Minute, 100*time.Millisecond, func(ctx context.Context) error {
		return p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the API server: %w", err)
	}
	return p, nil
}

// runControllers runs the controllers that work without real machines, until ctx ends.
func (p *ControlPlane) runControllers(ctx context.Context) error {
	return p.serve(ctx, p.tools.Conda("kube-controller-manager"), "--kubeconfig="+p.file("kubeconfig"),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200",
		"--root-ca-file="+p.file("ca.crt"), "--service-account-private-key-file="+p.file("identity.key"),
		"--controllers=deployment,replicaset,daemonset,job,namespace,garbagecollector,resourcequota,"+
			"serviceaccount,serviceaccount-token,root-ca-cert-publisher,endpoint,endpointslice")
}

func (p *ControlPlane) file(name string) string { return filepath.Join(p.dir, name) }

func (p *ControlPlane) serve(ctx context.Context, program string, args ...string) error {
	name := filepath.Base(program)
	log, err := os.Create(p.file(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// GOGC=400 uses more memory to save CPU time, which is scarcer here.
	err = proc.Command{Path: program, Args: args, Env: []string{"GOGC=400"}, Stdout: log, Stderr: log, StopWait: time.Millisecond}.Run(ctx)
	return errors.Join(fmt.Errorf("%s ended", name), err)
}
