package tester

import (
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// clouds has each cloud under kops' name for it. Another cloud gets no provider and no storage tests.
var clouds = map[string]cloudTraits{
	"aws": {Provider: "aws", Storage: csiDriver{
		Name: "ebs.csi.aws.com", TopologyKey: "topology.ebs.csi.aws.com/zone", MaxSize: "16Ti",
		FileSystems: []string{"ext4", "xfs"}, MountOptions: []string{"dirsync"}, Capabilities: []string{"snapshotDataSource", "volumeLimits", "topology"},
		Parameters: map[string]string{"type": "gp3", "encrypted": "true"},
		Enabled:    func(spec kops.ClusterSpec) *bool { return spec.CloudConfig.AWSEBSCSIDriver.Enabled },
	}},
	"gce": {
		Provider: "gce", NodeFlags: gceNodeFlags,
		SkipTags: []skipTag{NonAttachableVolumesFail, CalicoLosesSourceAddress, HasGCEOnlyTests},
		Storage: csiDriver{
			Name: "pd.csi.storage.gke.io", TopologyKey: "topology.gke.io/zone", MaxSize: "16Ti",
			FileSystems: []string{"ext4", "xfs"}, MountOptions: []string{"dirsync"}, Capabilities: []string{"topology"},
			Parameters: map[string]string{"type": "pd-balanced"},
			Enabled:    func(spec kops.ClusterSpec) *bool { return spec.CloudConfig.GCPPDCSIDriver.Enabled },
		},
	},
	"azure": {
		// Before 1.30 the provider needs a configuration file that kops does not export.
		Provider: "azure", ProviderSince: 30,
		SkipTags: []skipTag{DisksAreLimited, CalicoLosesSourceAddress},
		// Without a topology key, the topology tests skip themselves.
		Storage: csiDriver{
			Name: "disk.csi.azure.com", FileSystems: []string{"ext3", "ext4", "xfs"},
			Capabilities: []string{"topology", "onlineExpansion", "volumeLimits", "singleNodeVolume", "readWriteOncePod"},
			Parameters:   map[string]string{"skuName": "StandardSSD_LRS", "cachingMode": "None"},
			// Azure attaches and detaches disks more slowly than the tests expect.
			Timeouts: map[string]string{
				"ClaimProvision": "10m", "ClaimBound": "10m", "PodDelete": "10m", "PodStart": "15m", "PVDelete": "15m", "PodStartSlow": "20m", "PVDeleteSlow": "30m",
			},
		},
	},
	"digitalocean": {SkipTags: []skipTag{LocalTrafficPolicyFails}, Storage: csiDriver{
		Name: "dobs.csi.digitalocean.com", MaxSize: "16Ti", FileSystems: []string{"ext3", "ext4", "xfs"},
		Capabilities: []string{"snapshotDataSource", "volumeLimits", "singleNodeVolume"}, ExistingClass: "do-block-storage",
	}},
}

// gceNodeFlags name the workers' network tag and their managed instance groups. kops creates one for each zone of an instance group.
func gceNodeFlags(cluster string, workers []kops.Group) [][2]string {
	var groups []string
	for _, group := range workers {
		for _, zone := range group.Spec.Zones {
			letter := zone[strings.LastIndex(zone, "-")+1:]
			name := kops.Dashed(letter + "-" + group.Metadata.Name + "-" + cluster)
			groups = append(groups, kops.FitName(name, kops.MaxGCEName))
		}
	}
	return [][2]string{{"node-tag", kops.GCETag(cluster, "node")}, {"node-instance-group", strings.Join(groups, ",")}}
}

// cloudTraits are what Kubernetes' e2e suite needs to know of a cloud.
type cloudTraits struct {
	// Provider is the value of e2e.test's --provider, or "" if it has none. ProviderSince is the first minor
	// version of Kubernetes that it applies to.
	Provider      string
	ProviderSince uint64
	// NodeFlags, if set, returns more flags of e2e.test, as pairs of name and value.
	NodeFlags func(cluster string, workers []kops.Group) [][2]string
	// Storage is zero if the storage tests cannot run.
	Storage csiDriver
	// SkipTags select the rows of the skip table that apply to this cloud.
	SkipTags []skipTag
}

// A skipTag names a property of a cloud that keeps some of Kubernetes' tests from passing.
type skipTag int

// The skip table says which tests each tag skips.
const (
	// NonAttachableVolumesFail is about volumes that are mounted without being attached.
	NonAttachableVolumesFail skipTag = iota
	LocalTrafficPolicyFails
	// DisksAreLimited is for a CSI driver that cannot resize, clone or share its volumes in the tests' time.
	DisksAreLimited
	CalicoLosesSourceAddress
	// HasGCEOnlyTests is for the tests that run only with --provider=gce, and assume a cluster made by kube-up.
	HasGCEOnlyTests
)

// A csiDriver describes a cloud's CSI driver to Kubernetes' external storage tests.
type csiDriver struct {
	Name, TopologyKey string
	MaxSize           string
	FileSystems       []string
	MountOptions      []string
	Capabilities      []string
	// Parameters define a storage class. If there are none, the tests use the cluster's ExistingClass.
	Parameters    map[string]string
	ExistingClass string
	Timeouts      map[string]string
	// Enabled, if set, returns the field of a spec that turns the driver off.
	Enabled func(kops.ClusterSpec) *bool
}
