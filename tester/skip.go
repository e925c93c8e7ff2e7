package tester

import (
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/klog/v2"
)

// A skip leaves out the tests whose names hold any of its phrases, in which * is any text.
type skip struct {
	when    condition
	reason  string
	phrases []string
}

type condition func(facts) bool

var skips = []skip{
	{always, "they are slow, disturb other tests, or need what no default cluster has",
		[]string{"[Slow]", "[Serial]", "[Disruptive]", "[Flaky]", "[Feature:*]"}},
	{always, "they need an NFS client on the nodes",
		[]string{"nfs", "NFS"}},
	{always, "the in-tree drivers are gone",
		[]string{
			"In-tree Volumes [Driver: aws", "In-tree Volumes [Driver: gce", "In-tree Volumes [Driver: azure",
			"In-tree Volumes [Driver: cinder", "In-tree Volumes [Driver: vsphere",
		}},
	{always, "they depend on registries outside the cluster",
		[]string{"blackbox*should not be able to pull image from invalid registry", "blackbox*should be able to pull from private registry with secret"}},
	{always, "it is not reliable on kOps clusters",
		[]string{"fallback to local terminating endpoints when there are no ready endpoints with externalTrafficPolicy=Local"}},

	// These are named one by one, because upstream's pattern for them skips other tests by mistake.
	{kubernetesBefore(35), "runc 1.3.2 changed cpu.weight",
		[]string{"Burstable QoS pod", "Guaranteed QoS pod", "Pod InPlace Resize Container"}},
	{kubernetesBefore(37), "it does not pass on kOps clusters of these versions",
		[]string{"Services should function for service endpoints using hostNetwork"}},

	{networking("kubenet", "cilium"), "connections to a service without endpoints are not rejected",
		[]string{"Services*rejected*endpoints"}},
	{networking("kubenet"), "session affinity does not hold",
		[]string{"Services*affinity"}},
	{networking("cilium"), "Cilium replaces kube-proxy and handles these differently",
		[]string{"TCP CLOSE_WAIT", "external IP is not assigned to a node", "same hostPort but different hostIP and protocol", "should check kube-proxy urls"}},
	{all(networking("cilium"), func(f facts) bool { return before(f.networkingVersion, 17) }), "Cilium before 1.17 does not tell protocols apart",
		[]string{"same port number but different protocols", "serve endpoints on same port and different protocols"}},
	{all(networking("cilium"), kubernetesBefore(38)), "the source address is lost",
		[]string{"Services should support externalTrafficPolicy=Local for type=NodePort"}},
	{networking("kuberouter"), "kube-router replaces kube-proxy",
		[]string{"should set TCP CLOSE_WAIT timeout", "should check kube-proxy urls"}},
	{all(kubernetesBefore(38), losesSourceAddress), "the source address is lost",
		[]string{"Services should implement NodePort and HealthCheckNodePort correctly when ExternalTrafficPolicy changes"}},
	{func(f facts) bool { return f.hasPrivateSubnet }, "the nodes have no public address",
		[]string{"SSH should SSH to all nodes and run commands"}},

	{tagged(NonAttachableVolumesFail), "it does not pass on GCE",
		[]string{"should be mountable when non-attachable"}},
	{tagged(LocalTrafficPolicyFails), "it does not pass on DigitalOcean",
		[]string{"Services should respect internalTrafficPolicy=Local Pod and Node, to Pod"}},
	{tagged(DisksAreLimited), "they do not pass with Azure's disks",
		[]string{
			"fsgroupchangepolicy", "should resize volume when PVC is edited while pod is using it",
			"should provision storage with any volume data source", "should mount multiple PV pointing to the same storage on the same node",
			"Driver: disk.csi.azure.com*volumes should store data", "Driver: disk.csi.azure.com*volume-expand",
			"Driver: disk.csi.azure.com*subPath", "Driver: disk.csi.azure.com*allow exec",
		}},

	{oldKopsBranch, "the release branches of kops 1.33 and 1.34 skip them",
		[]string{"Gluster", "NodeProblemDetector", "should verify that all nodes have volume limits"}},
	{all(oldKopsBranch, networking("cilium")), "the release branches of kops 1.33 and 1.34 skip it with Cilium",
		[]string{"KubeProxy should update metric for tracking accepted packets destined for localhost nodeports"}},
	{all(oldKopsBranch, tagged(HasGCEOnlyTests)), "the release branches of kops 1.33 and 1.34 skip them on GCE",
		[]string{"Firewall", "kube-dns", "RuntimeClass should run", "Metadata Concealment"}},

	{image("debian-11"), "the image's container runtime lacks them",
		[]string{"SupplementalGroupsPolicy", "ImageVolume"}},
	{image("cos-121", "cos-arm64-121"), "the image's container runtime lacks it",
		[]string{"ImageVolume"}},
	{image("rocky-9", "rocky-10", "rocky-linux-10", "rhel-9", "rhel-10"), "the metric does not move on these images",
		[]string{"KubeProxy should update metric for tracking accepted packets destined for localhost nodeports"}},
}

// skipRegex is the default --skip-regex for a cluster.
func skipRegex(f facts) string {
	var patterns []string
	for _, s := range skips {
		if !s.when(f) {
			continue
		}
		for _, phrase := range s.phrases {
			if pattern := strings.ReplaceAll(regexp.QuoteMeta(phrase), `\*`, ".*"); !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
			}
		}
		klog.V(4).Infof("skipping %q: %s", s.phrases, s.reason)
	}
	return strings.Join(patterns, "|")
}

func always(facts) bool { return true }

func all(conditions ...condition) condition {
	return func(f facts) bool { return !slices.ContainsFunc(conditions, func(c condition) bool { return !c(f) }) }
}

// before compares minor versions, so that a pre-release counts as its release. An unknown version counts as old.
func before(version string, minor uint64) bool {
	parsed, err := semver.ParseTolerant(version)
	return err != nil || parsed.Major <= 1 && parsed.Minor < minor
}

func kubernetesBefore(minor uint64) condition {
	return func(f facts) bool { return before(f.kubernetes, minor) }
}

func oldKopsBranch(f facts) bool { return !before(f.kops, 33) && before(f.kops, 35) }

func networking(names ...string) condition {
	return func(f facts) bool { return slices.Contains(names, f.networking) }
}

func tagged(tag skipTag) condition {
	return func(f facts) bool { return slices.Contains(f.traits().SkipTags, tag) }
}

func image(parts ...string) condition {
	return func(f facts) bool {
		images := strings.ToLower(strings.Join(f.workerImages, " "))
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(images, part) })
	}
}

func losesSourceAddress(f facts) bool {
	return networking("cilium", "flannel", "kopeio", "kuberouter")(f) || all(networking("calico"), tagged(CalicoLosesSourceAddress))(f)
}
