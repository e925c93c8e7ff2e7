package test

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	gceRegion = "us-east1"
	gceZone   = gceRegion + "-b"
	gceArgs   = "--create-args=--zones=" + gceZone + " --node-count=2 --gce-service-account=default"
)

// gceJob is small for GCE, in a project of its own.
func gceJob(more ...string) []string {
	return small(append([]string{"--cloud-provider=gce", "--gcp-project=" + google.Project, gceArgs}, more...)...)
}

// gceUnbooted is unbooted for GCE. Use it with noBoot.
func gceUnbooted(more ...string) []string {
	return gceJob(append([]string{"--skip-gates=dns,api,nodes,workloads,kubelets,extensions,kops", "--dump-timeout=1s"}, more...)...)
}

func gceScenario(t *testing.T, config sandbox.Config, body func(*world)) {
	t.Helper()
	config = withGoogle(t, config, "users")
	config.NoAWS = true
	scenario(t, config, body)
}

func (w *world) gceJanitor(more ...string) *process {
	return w.start(append([]string{"kops-e2e", "janitor", "--cloud-provider=gce", "--project=" + google.Project}, more...)...)
}

// A gceMaker creates what Kubernetes' controllers would for one cluster, with the names that they use.
type gceMaker struct {
	w                        *world
	cluster, network, subnet string
}

// gceMaker is for a cluster that has kops' network and subnet.
func (w *world) gceMaker(cluster string) gceMaker {
	dashed := kops.Dashed(cluster)
	return gceMaker{w, cluster, "global/networks/" + dashed, "regions/" + gceRegion + "/subnetworks/" + gceRegion + "-" + kops.FitName(dashed, 62-len(gceRegion))}
}

func (m gceMaker) add(directory string, object any) string {
	m.w.Helper()
	return must(m.w.Google.Add("projects/"+google.Project+"/"+directory, object))(m.w)
}

func (m gceMaker) regional(collection string, object any) string {
	return m.add("regions/"+gceRegion+"/"+collection, object)
}

// hex returns digits that differ for each cluster and purpose.
func (m gceMaker) hex(purpose string, length int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(m.cluster+purpose)))[:length]
}

func (m gceMaker) uuid(purpose string) string {
	h := m.hex(purpose, 32)
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

func (m gceMaker) firewall(name string) {
	const role = "-k8s-io-role-node"
	m.add("global/firewalls", &compute.Firewall{Name: name, Network: m.network, TargetTags: []string{kops.FitName(kops.Dashed(m.cluster), 63-len(role)) + role}})
}

func (m gceMaker) volume() {
	labels := map[string]string{"k8s-io-cluster-name": kops.Dashed(m.cluster)}
	disk := m.add("zones/"+gceZone+"/disks", &compute.Disk{Name: "pvc-" + m.uuid("disk"), Labels: labels})
	m.add("global/snapshots", &compute.Snapshot{Name: "snapshot-" + m.uuid("snapshot"), SourceDisk: disk, Labels: map[string]string{owner.KeepTag: "false"}})
}

func (m gceMaker) externalBalancer() {
	name, id := "a"+m.hex("external", 31), m.hex("cluster", 16)
	m.firewall("k8s-fw-" + name)
	m.firewall("k8s-" + id + "-node-http-hc")
	check := m.add("global/httpHealthChecks", &compute.HttpHealthCheck{Name: "k8s-" + id + "-node"})
	pool := m.regional("targetPools", &compute.TargetPool{Name: name, HealthChecks: []string{check}})
	m.regional("forwardingRules", &compute.ForwardingRule{Name: name, Target: pool, IPAddress: m.regional("addresses", &compute.Address{Name: name})})
}

func (m gceMaker) internalBalancer() {
	name, id := "a"+m.hex("internal", 31), m.hex("cluster", 16)
	m.firewall("k8s-fw-" + name)
	m.firewall("k8s-" + id + "-node-hc")
	check := m.add("global/healthChecks", &compute.HealthCheck{Name: "k8s-" + id + "-node"})
	group := m.add("zones/"+gceZone+"/instanceGroups", &compute.InstanceGroup{Name: "k8s-ig--" + id, Network: m.network})
	service := m.regional("backendServices", &compute.BackendService{Name: name, HealthChecks: []string{check}, Backends: []*compute.Backend{{Group: group}}})
	m.regional("forwardingRules", &compute.ForwardingRule{Name: name, BackendService: service, LoadBalancingScheme: "INTERNAL", Network: m.network, Subnetwork: m.subnet})
}

func (m gceMaker) route() {
	dashed := kops.Dashed(m.cluster)
	m.add("global/routes", &compute.Route{Name: dashed[:min(len(dashed), 26)] + "-" + m.uuid("route"), Network: m.network, NextHopInstance: "zones/" + gceZone + "/instances/replaced"})
}

// suffixed is a name as kops makes it.
func (m gceMaker) suffixed(prefix string) string {
	return prefix + "-" + kops.FitName(kops.Dashed(m.cluster), 62-len(prefix))
}

// apiBalancer and etcdDisk have no labels, as when kops is killed just after it has created them.
func (m gceMaker) apiBalancer() {
	name := m.suffixed("api")
	pool := m.regional("targetPools", &compute.TargetPool{Name: name, HealthChecks: []string{m.add("global/httpHealthChecks", &compute.HttpHealthCheck{Name: name})}})
	m.regional("forwardingRules", &compute.ForwardingRule{Name: name, Target: pool, IPAddress: m.regional("addresses", &compute.Address{Name: name})})
}

func (m gceMaker) etcdDisk() {
	m.add("zones/"+gceZone+"/disks", &compute.Disk{Name: m.suffixed("b-etcd-main")})
}

func (m gceMaker) everything() {
	m.volume()
	m.externalBalancer()
	m.internalBalancer()
	m.route()
}

// withNetwork creates the cluster's network and subnet without kops.
func (m gceMaker) withNetwork() gceMaker {
	m.add("global/networks", &compute.Network{Name: path.Base(m.network)})
	m.regional("subnetworks", &compute.Subnetwork{Name: path.Base(m.subnet), Network: m.network})
	return m
}

// withTemplate adds the template of a run that expired long ago, which shows that a newer network is the cluster's.
func (m gceMaker) withTemplate() gceMaker {
	past := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	metadata := []*compute.MetadataItems{{Key: "cluster-name", Value: &m.cluster}, {Key: "kops-k8s-io-instance-group-name", Value: new("nodes")}}
	m.add("global/instanceTemplates", &compute.InstanceTemplate{Name: m.suffixed("nodes"), Properties: &compute.InstanceProperties{
		Labels: owner.RunInfo{Run: "1", Created: past, Expires: past}.Tags(), Metadata: &compute.Metadata{Items: metadata},
	}})
	return m
}

// handMadeOnGCE has kops create a cluster, as a person would.
func (w *world) handMadeOnGCE(name string) {
	w.Helper()
	w.start(toolCache.Kops(), "create", "cluster", "--yes", "--name="+name, "--state=gs://users", "--cloud=gce", "--project="+google.Project,
		"--zones="+gceZone, "--kubernetes-version=1.34.3").passes()
}

// holdGoogle blocks the calls that match. It returns a function that reports whether one has come.
func (w *world) holdGoogle(match func(google.Call) bool) (reached func() bool) {
	w.Google.Hold(func(call google.Call) <-chan struct{} {
		if match(call) {
			return w.ctx.Done()
		}
		return nil
	})
	from := len(w.Google.Calls())
	return func() bool { return slices.ContainsFunc(w.Google.Calls()[from:], match) }
}
