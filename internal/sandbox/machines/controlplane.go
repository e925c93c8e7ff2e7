package machines

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/pki"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// A ControlPlane is a running etcd and API server.
type ControlPlane struct {
	Endpoint string
	// Etcd is the URL of etcd's client API, which needs no credentials.
	Etcd string
	// Config and Client have administrator rights.
	Config *rest.Config
	Client kubernetes.Interface

	storage *storage
	version string
}

// A storage is what outlasts a cluster's control-plane machines: etcd and the keys.
type storage struct {
	tools     tools.Cache
	dir, etcd string
	// identity is the one key pair for serving, for signing tokens and for every internal client.
	authority, identity pki.Pair
	hasRealNodes        bool
}

// ports counts the allocated ports. The sandbox has its own network, so no other program uses them.
var ports atomic.Int32

func nextPort() int32 { return 20000 + ports.Add(1) }

func nextEndpoint() string { return fmt.Sprint("127.0.0.1:", nextPort()) }

// StartControlPlane runs etcd and the API server in group, with certificates from authority, and waits until they are ready.
func StartControlPlane(ctx context.Context, group *errgroup.Group, toolCache tools.Cache, dir string, authority pki.Pair, hosts ...string) (*ControlPlane, error) {
	s, err := startStorage(ctx, group, toolCache, dir, authority, hosts)
	if err != nil {
		return nil, err
	}
	p, err := s.newControlPlane(tools.KubernetesVersion)
	if err != nil {
		return nil, err
	}
	group.Go(func() error { return p.runAPIServer(ctx) })
	return p, p.await(ctx)
}

// startStorage writes the keys for API servers with these host names, and runs etcd in group.
func startStorage(ctx context.Context, group *errgroup.Group, toolCache tools.Cache, dir string, authority pki.Pair, hosts []string) (*storage, error) {
	identity, err := authority.Issue(pkix.Name{CommonName: "control-plane", Organization: []string{"system:masters"}}, append(hosts, "127.0.0.1")...)
	if err != nil {
		return nil, err
	}
	s := &storage{tools: toolCache, dir: dir, etcd: "http://" + nextEndpoint(), authority: authority, identity: identity}
	err = errors.Join(safefile.Write(s.file("ca.crt"), authority.Cert, 0o600),
		safefile.Write(s.file("identity.crt"), identity.Cert, 0o600), safefile.Write(s.file("identity.key"), identity.Key, 0o600))
	if err != nil {
		return nil, err
	}
	group.Go(func() error {
		return s.serve(ctx, toolCache.Etcd(), "--data-dir="+s.file("etcd-data"), "--unsafe-no-fsync", "--log-level=warn",
			"--heartbeat-interval=50", "--election-timeout=250",
			"--listen-client-urls="+s.etcd, "--advertise-client-urls="+s.etcd, "--listen-peer-urls=http://"+nextEndpoint())
	})
	return s, nil
}

// newControlPlane prepares an API server of a version that the tool cache has, and starts nothing.
func (s *storage) newControlPlane(version string) (*ControlPlane, error) {
	p := &ControlPlane{Endpoint: nextEndpoint(), Etcd: s.etcd, storage: s, version: version}
	p.Config = &rest.Config{
		Host: "https://" + p.Endpoint, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: s.authority.Cert, CertData: s.identity.Cert, KeyData: s.identity.Key},
	}
	var err error
	if p.Client, err = kubernetes.NewForConfig(p.Config); err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return p, nil
}

// runAPIServer runs the API server until ctx ends.
func (p *ControlPlane) runAPIServer(ctx context.Context) error {
	s := p.storage
	_, port, _ := strings.Cut(p.Endpoint, ":")
	cert, key := s.file("identity.crt"), s.file("identity.key")
	// Without the node lifecycle controller, nothing would remove the not-ready taint.
	forNodes := "--disable-admission-plugins=TaintNodesByCondition"
	if s.hasRealNodes {
		forNodes = "--service-account-jwks-uri=https://kubernetes.default/openid/v1/jwks"
	}
	return s.serve(ctx, s.tools.Kubernetes(p.version, "kube-apiserver"), "--etcd-servers="+s.etcd, forNodes,
		"--kubelet-client-certificate="+cert, "--kubelet-client-key="+key,
		"--bind-address=0.0.0.0", "--secure-port="+port, "--advertise-address=192.0.2.3",
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--client-ca-file="+s.file("ca.crt"),
		"--service-account-key-file="+cert, "--service-account-signing-key-file="+key, "--service-account-issuer=https://kubernetes.default",
		"--authorization-mode=Node,RBAC", "--anonymous-auth=false",
		"--service-cluster-ip-range=100.64.0.0/13", "--kubelet-preferred-address-types=InternalIP",
		// There is no kube-proxy, so services are reached by their endpoints.
		"--enable-aggregator-routing", "--allow-privileged", "--enable-priority-and-fairness=false")
}

// await returns once the API server is ready.
func (p *ControlPlane) await(ctx context.Context) error {
	err := poll.For(ctx, 3*time.Minute, 100*time.Millisecond, func(ctx context.Context) error {
		return p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server: %w", err)
	}
	return nil
}

// writeKubeconfig writes the one that the control plane's own programs use.
func (p *ControlPlane) writeKubeconfig() error {
	s := p.storage
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "local",
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: p.Config.Host, CertificateAuthority: s.file("ca.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {ClientCertificate: s.file("identity.crt"), ClientKey: s.file("identity.key")}},
	}, s.file("kubeconfig"))
	if err != nil {
		return fmt.Errorf("writing the controllers' kubeconfig: %w", err)
	}
	return nil
}

// runControllers runs until ctx ends. Simulated machines get no scheduler, and only the controllers that work with them.
func (p *ControlPlane) runControllers(ctx context.Context) error {
	s := p.storage
	if err := p.writeKubeconfig(); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + s.file("kubeconfig"), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200"}
	controllers := "deployment,replicaset,daemonset,job,namespace,garbagecollector,resourcequota,disruption," +
		"serviceaccount,serviceaccount-token,root-ca-cert-publisher,endpoint,endpointslice"
	group, ctx := errgroup.WithContext(ctx)
	if s.hasRealNodes {
		controllers = "*"
		group.Go(func() error { return s.serve(ctx, s.tools.Kubernetes(p.version, "kube-scheduler"), common...) })
	}
	args := slices.Concat(common, []string{
		"--controllers=" + controllers, "--flex-volume-plugin-dir=" + s.file("volume-plugins"),
		"--root-ca-file=" + s.file("ca.crt"), "--service-account-private-key-file=" + s.file("identity.key"),
	})
	group.Go(func() error { return s.serve(ctx, s.tools.Kubernetes(p.version, "kube-controller-manager"), args...) })
	return group.Wait()
}

func (s *storage) file(name string) string { return filepath.Join(s.dir, name) }

// serve runs a program until ctx ends. Programs of one name share a log.
func (s *storage) serve(ctx context.Context, program string, args ...string) error {
	name := filepath.Base(program)
	log, err := os.OpenFile(s.file(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	// GOGC=400 uses more memory to save CPU time, which is scarcer here.
	err = proc.Command{Path: program, Args: args, Env: []string{"GOGC=400"}, Stdout: log, Stderr: log, StopWait: time.Millisecond}.Run(ctx)
	return errors.Join(fmt.Errorf("%s ended", name), err)
}
