// Package bootlog writes the logs of a simulated machine and its pods, from how far the machine has booted. Each log
// has the early errors of a healthy machine, and then either its success or the error that a fault causes.
package bootlog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// A Machine holds the facts that its logs show. The templates read its fields and methods.
type Machine struct {
	Name, Address, Cluster, Region, Zone string
	// Role is that of an emulated.Instance, and Arch is amd64 or arm64.
	Role, Arch string
	// Kops and Kubernetes are versions, without a "v".
	Kops, Kubernetes string
	GCE              bool
	// Launched and Now are the earliest and the latest time of a line.
	Launched, Now time.Time

	// Fault is the one that stops this machine's boot, or "".
	Fault fault.Name
	// Serves is whether its own API server is ready, and Joined whether it has registered a Node.
	Serves, Joined bool
	// ControllerUp is whether kops-controller runs anywhere. A worker gets its configuration from it.
	ControllerUp bool
	// DNSDenied is whether the cloud refuses the DNS add-on's changes.
	DNSDenied bool
	// Pods are those on this machine.
	Pods []Pod
	// Accepted and Refused are the workers whose requests kops-controller has answered.
	Accepted, Refused []Worker
}

// A Pod has one container.
type Pod struct {
	Namespace, Name, UID, App, Container, Image string
	// Waiting is the reason why its container does not run, or "".
	Waiting string
	// LogFile is where a real program writes its log, or "".
	LogFile string
}

// A Worker is a client of kops-controller.
type Worker struct{ Name, Address string }

// The reasons for which a container waits.
const (
	Creating     = "ContainerCreating"
	CrashLoop    = "CrashLoopBackOff"
	ImageMissing = "ImagePullBackOff"
)

// CNI is the name of the network add-on, whatever the cluster's spec names.
const CNI = "cilium"

// Crashes reports whether the container has exited, and so has a previous log.
func (p Pod) Crashes() bool { return p.Waiting == CrashLoop }

// LacksImage reports whether the container's image cannot be pulled.
func (p Pod) LacksImage() bool { return p.Waiting == ImageMissing }

// ControlPlane reports whether the machine runs etcd and the API server.
func (m Machine) ControlPlane() bool { return m.Role == "control-plane" }

// RunsNodeup reports whether the boot script has installed nodeup's unit.
func (m Machine) RunsNodeup() bool {
	return m.Role != "" && m.Fault != fault.NodeupMissing && m.Fault != fault.UnsupportedDistro
}

// HasConfig reports whether nodeup can reach the source of its configuration.
func (m Machine) HasConfig() bool { return m.ControlPlane() || m.ControllerUp || m.Joined }

// Configured reports whether nodeup has succeeded, and so has started containerd and the kubelet.
func (m Machine) Configured() bool {
	return m.RunsNodeup() && m.HasConfig() && m.Fault != fault.BootstrapRefused && m.Fault != fault.NodeBinaryMissing
}

// RunsAPIServer reports whether the API server's container has ever started.
func (m Machine) RunsAPIServer() bool {
	return m.ControlPlane() && m.Configured() && m.Fault != fault.ControlPlaneImageMissing
}

// NetworkReady reports whether the CNI's pod runs.
func (m Machine) NetworkReady() bool {
	return slices.ContainsFunc(m.Pods, func(p Pod) bool { return p.App == CNI && p.Waiting == "" })
}

// Failing returns the pods that crash or lack their image, including a static pod that no API server knows of.
func (m Machine) Failing() []Pod {
	pods := slices.DeleteFunc(slices.Clone(m.Pods), func(p Pod) bool { return !p.Crashes() && !p.LacksImage() })
	const app = "kube-apiserver"
	static := Pod{Namespace: "kube-system", Name: app + "-" + m.Name, UID: m.Hex(app, 32), App: app, Container: app, Image: "registry.k8s.io/" + app + ":v" + m.Kubernetes}
	switch m.Fault {
	case fault.ControlPlaneImageMissing:
		static.Waiting = ImageMissing
	case fault.APIServerFlagRemoved, fault.EtcdVolumeStuck:
		static.Waiting = CrashLoop
	default:
		return pods
	}
	return append(pods, static)
}

// API is the host at which the machine's programs reach the API server.
func (m Machine) API() string {
	if m.ControlPlane() {
		return "127.0.0.1"
	}
	return "api.internal." + m.Cluster
}

// Hex returns up to 64 digits, which are the same for one cluster and purpose.
func (m Machine) Hex(purpose string, length int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(m.Cluster+purpose)))[:length]
}

// DNSZone is the parent domain of the cluster's name.
func (m Machine) DNSZone() string {
	_, parent, _ := strings.Cut(m.Cluster, ".")
	return parent + "."
}
