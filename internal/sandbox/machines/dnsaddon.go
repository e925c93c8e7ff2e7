package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	// restartPause is a kubelet's first pause before it starts a container again.
	restartPause = 10 * time.Second
	// tokenSeconds outlasts a sandbox, so no token needs renewal.
	tokenSeconds = 30 * 24 * 60 * 60
	maxRoleName  = 64
)

// A realAddOn is external-dns or dns-controller, which runs as a process for as long as its pod exists.
type realAddOn struct {
	manifest []runtime.Object
	// pod is the one whose process runs, or "". stop ends that process.
	pod  types.UID
	stop func()
	// mayStart is set once kops has written its placeholders, or has had the time to.
	mayStart bool
}

// syncRealDNS keeps a process running for the add-on's newest pod. planes are the machines with an API server.
func (c *cluster) syncRealDNS(ctx context.Context, planes []machine) error {
	if !c.due(c.fleet.Timeline.DNS) {
		return nil
	}
	if err := c.followRecords(ctx); err != nil {
		return err
	}
	options := cached
	options.LabelSelector = "k8s-app in (kube-apiserver, kops-controller, " + c.dnsAddOn + ")"
	list, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return fmt.Errorf("listing the DNS add-on's pods: %w", err)
	}
	pod, host := c.startablePod(list.Items, planes)
	addOn := c.realDNS
	if addOn.pod != "" && (pod == nil || pod.UID != addOn.pod) {
		addOn.stop()
		addOn.pod = ""
	}
	if pod == nil || addOn.pod != "" || !addOn.mayStart {
		return nil
	}
	return c.startAddOn(ctx, pod, host)
}

// followRecords notes when the placeholders appear, and when the add-on has replaced them.
func (c *cluster) followRecords(ctx context.Context) error {
	if c.dnsWritten {
		return nil
	}
	state, err := c.fleet.Cloud.ReadState(ctx)
	if err != nil {
		return err
	}
	var records []emulated.Record
	for _, zone := range state.Zones {
		records = append(records, zone.Records...)
	}
	var present, written, wanted int
	for _, annotations := range c.podNames {
		for _, name := range annotations {
			wanted++
			i := slices.IndexFunc(records, func(r emulated.Record) bool { return r.Name == name+"." && r.Type == "A" })
			if i >= 0 {
				present++
			}
			if i >= 0 && !records[i].IsPlaceholder() {
				written++
			}
		}
	}
	if present == wanted || c.due(c.fleet.Timeline.DNS+placeholderWait) {
		c.realDNS.mayStart = true
	}
	if written == wanted {
		c.dnsWritten = true
		c.reach(DNSWritten)
	}
	return nil
}

// startablePod returns the add-on's newest running pod and its machine, or nil. The pods whose names it publishes must
// run there too: external-dns would otherwise delete their records, and look again only after a minute.
func (c *cluster) startablePod(pods []corev1.Pod, planes []machine) (newest *corev1.Pod, host machine) {
	for _, m := range planes {
		running := map[string]*corev1.Pod{}
		for i, pod := range pods {
			app := pod.Labels["k8s-app"]
			if pod.Spec.NodeName == m.ID && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && isNewer(&pod, running[app]) {
				running[app] = &pods[i]
			}
		}
		pod := running[c.dnsAddOn]
		if len(running) == len(c.podNames)+1 && isNewer(pod, newest) {
			newest, host = pod, m
		}
	}
	return newest, host
}

func isNewer(pod, other *corev1.Pod) bool {
	return other == nil || other.CreationTimestamp.Before(&pod.CreationTimestamp)
}

func (c *cluster) addOnLog(pod *corev1.Pod) string { return c.storage.file(pod.Name + ".log") }

// startAddOn runs the pod's program against its machine's API server, and again whenever it exits.
func (c *cluster) startAddOn(ctx context.Context, pod *corev1.Pod, host machine) error {
	root := c.storage.file(pod.Name)
	if err := c.fillRoot(ctx, root, pod); err != nil {
		return fmt.Errorf("preparing the pod %s: %w", pod.Name, err)
	}
	server := c.serverOf(host)
	command := c.addOnCommand(pod, server.Endpoint)
	log, err := os.OpenFile(cmp.Or(c.logOnRealNode(pod), c.addOnLog(pod)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_ = log.Chmod(0o644) // A real node reads it as another user, whatever the umask.
	command.Stdout, command.Stderr = log, log
	podLife, stop := context.WithCancel(ctx)
	c.realDNS.pod, c.realDNS.stop = pod.UID, stop
	server.launch(func(ctx context.Context) error {
		defer log.Close()
		defer context.AfterFunc(ctx, stop)()
		for podLife.Err() == nil {
			err := runInRoot(podLife, root, command)
			_, hasRun := errors.AsType[*proc.Error](err)
			if err != nil && !hasRun {
				return fmt.Errorf("starting %s: %w", pod.Name, err)
			}
			_ = poll.Sleep(podLife, restartPause) // The loop checks podLife.
		}
		return nil
	})
	return nil
}

// addOnCommand has the pod's arguments and environment. The sandbox's machines share a network, so the API server and
// external-dns' metrics are not on their usual ports.
func (c *cluster) addOnCommand(pod *corev1.Pod, endpoint string) proc.Command {
	container := pod.Spec.Containers[0]
	var env environ.Env
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	host, port, _ := strings.Cut(endpoint, ":")
	env = env.With("KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port, "EXTERNAL_DNS_METRICS_ADDRESS="+nextEndpoint())
	program := c.fleet.Tools.DNSController()
	if c.dnsAddOn == externalDNS {
		program = c.fleet.Tools.ExternalDNS()
	}
	machineRole := kops.FitName("masters."+c.name, maxRoleName)
	return proc.Command{Path: program, Args: container.Args, Base: moto.PodEnv(env, c.first.Region, machineRole), StopWait: time.Millisecond}
}

// fillRoot writes the files that a pod's container sees: the resolver, the trusted authorities, and its tokens.
func (c *cluster) fillRoot(ctx context.Context, root string, pod *corev1.Pod) error {
	files := map[string][]byte{}
	for name, source := range map[string]string{"etc/resolv.conf": "resolv.conf", "etc/ssl/certs/ca-certificates.crt": "ca.crt"} {
		data, err := os.ReadFile(filepath.Join(c.fleet.Dir, source))
		if err != nil {
			return err
		}
		files[name] = data
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.Projected != nil })
		if i < 0 {
			continue
		}
		files[filepath.Join(mount.MountPath, "ca.crt")] = c.storage.authority.Cert
		for _, source := range pod.Spec.Volumes[i].Projected.Sources {
			if source.ServiceAccountToken == nil {
				continue
			}
			token, err := c.token(ctx, pod, source.ServiceAccountToken.Audience)
			if err != nil {
				return err
			}
			files[filepath.Join(mount.MountPath, source.ServiceAccountToken.Path)] = []byte(token)
		}
	}
	for name, data := range files {
		if err := safefile.Write(filepath.Join(root, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// token returns one of the pod's account. With no audience, it is for the API server.
func (c *cluster) token(ctx context.Context, pod *corev1.Pod, audience string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: strings.Fields(audience), ExpirationSeconds: new(int64(tokenSeconds))}}
	answer, err := c.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking for a token: %w", err)
	}
	return answer.Status.Token, nil
}
