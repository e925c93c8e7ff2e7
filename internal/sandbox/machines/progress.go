package machines

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines/bootlog"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// A progress is a copy of the simulation's state, from which other goroutines write logs. Nothing changes its maps.
type progress struct {
	registered map[string]bool
	versions   map[string]string
	// pods is keyed by the name of the node.
	pods map[string][]bootlog.Pod
}

// publishProgress makes the logs show these pods, and the machines that have joined.
func (c *cluster) publishProgress(pods []corev1.Pod) {
	p := progress{maps.Clone(c.registered), maps.Clone(c.versions), map[string][]bootlog.Pod{}}
	for _, pod := range pods {
		if len(pod.Status.ContainerStatuses) == 0 {
			continue
		}
		status := pod.Status.ContainerStatuses[0]
		logged := bootlog.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), App: pod.Labels["k8s-app"], Container: status.Name, Image: status.Image}
		if c.realDNS != nil && logged.App == c.dnsAddOn {
			logged.LogFile = c.addOnLog(&pod)
		}
		if status.State.Waiting != nil {
			logged.Waiting = status.State.Waiting.Reason
		}
		p.pods[pod.Spec.NodeName] = append(p.pods[pod.Spec.NodeName], logged)
	}
	c.fleet.mu.Lock()
	defer c.fleet.mu.Unlock()
	c.progress = p
}

// logsOf returns the logs of a machine as they are now.
func (f *Fleet) logsOf(m machine) bootlog.Machine {
	f.mu.Lock()
	defer f.mu.Unlock()
	logs := bootlog.Machine{
		Name: m.ID, Address: m.address, Cluster: m.Cluster, Region: m.Region, Zone: m.Zone, Role: m.Role, Arch: m.arch(), GCE: m.onGCE(),
		Kops: tools.KopsVersion, Kubernetes: tools.KubernetesVersion, Launched: f.launches[m.BootID], Now: time.Now(),
		DNSDenied: f.Faults.Has(fault.DNSNeverWritten),
	}
	c := f.clusterOf(m)
	if c == nil {
		return logs
	}
	p, members := c.progress, c.membersLocked()
	logs.Kubernetes = cmp.Or(p.versions[m.ConfigHash], logs.Kubernetes)
	logs.Serves, logs.Joined, logs.ControllerUp = c.endpoints[m.BootID] != "", p.registered[m.BootID], len(p.registered) > 0
	logs.Pods, logs.Fault = p.pods[m.ID], c.bootFault(m, members)
	for _, other := range members {
		worker := bootlog.Worker{Name: other.ID, Address: other.address}
		switch stopped := c.bootFault(other, members); {
		case other.isControlPlane(), stopped == fault.NodeupMissing, stopped == fault.UnsupportedDistro:
		case stopped == fault.BootstrapRefused:
			logs.Refused = append(logs.Refused, worker)
		default:
			logs.Accepted = append(logs.Accepted, worker)
		}
	}
	return logs
}

// bootFault returns the fault that has stopped a machine's boot, or "". The caller holds the fleet's lock.
func (c *cluster) bootFault(m machine, members []machine) fault.Name {
	switch {
	case m.isControlPlane() && c.endpoints == nil:
		return firstFault(controlPlaneFaults, c.fleet.Faults.Has)
	case isFaultTarget(m, members) && !c.progress.registered[m.BootID]:
		return firstFault(workerFaults, c.fleet.Faults.Has)
	}
	return ""
}

// Console returns the serial console of the instance with this ID, or "" if there is none.
func (f *Fleet) Console(id string) string {
	f.mu.Lock()
	machines := f.machines
	f.mu.Unlock()
	if i := slices.IndexFunc(machines, func(m machine) bool { return m.ID == id }); i >= 0 {
		return f.logsOf(machines[i]).Console()
	}
	return ""
}

func (m machine) onAWS() bool { return strings.HasPrefix(m.ProviderID, "aws:") }

func (m machine) onGCE() bool { return strings.HasPrefix(m.ProviderID, "gce:") }

func (m machine) arch() string {
	if m.Arch == "arm64" {
		return "arm64"
	}
	return "amd64"
}
