// Package azure implements cloud.Cloud for Azure. It has defaults only, and makes no call to Azure.
package azure

import (
	"context"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/dnsname"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type azure struct{ cloud.FixedStore }

// New returns the cloud.
func New() cloud.Cloud {
	return azure{cloud.FixedStore{URL: "azureblob://stkopsstatestore/cluster-state"}}
}

var zoneName = regexp.MustCompile(`^[a-z\d]+-\d+$`)

func (azure) Traits() cloud.Traits {
	return cloud.Traits{
		SSHUser: "kops", Zone: zoneName, ExampleZone: "uksouth-1",
		// The cluster's name is its resource group's, which has at most 90 characters.
		Names:  cloud.NameRules{Max: 90, Domain: domain},
		Labels: cloud.LabelRules{Job: "prow.k8s.io_job", Created: "creationTimestamp", Invalid: cloud.InvalidInKopsLabel, Max: 256},
		Tests: cloud.TestTraits{
			// Before 1.30 the provider needs a configuration file that kops does not export.
			Provider: "azure", ProviderSince: 30,
			SkipTags: []cloud.SkipTag{cloud.DisksAreLimited, cloud.CalicoLosesSourceAddress},
			// Without a topology key, the topology tests skip themselves.
			Storage: cloud.StorageDriver{
				Name: "disk.csi.azure.com", FileSystems: []string{"ext3", "ext4", "xfs"},
				Capabilities: []string{"topology", "onlineExpansion", "volumeLimits", "singleNodeVolume", "readWriteOncePod"},
				Parameters:   map[string]string{"skuName": "StandardSSD_LRS", "cachingMode": "None"},
				// Azure attaches and detaches disks more slowly than the tests expect.
				Timeouts: map[string]string{
					"ClaimProvision": "10m", "ClaimBound": "10m", "PodDelete": "10m", "PodStart": "15m", "PVDelete": "15m", "PodStartSlow": "20m", "PVDeleteSlow": "30m",
				},
			},
		},
	}
}

// domain is empty unless the job asks for a local one.
func domain(configured string, _ bool) string {
	if dnsname.Beneath(configured, dnsname.Local) {
		return configured
	}
	return ""
}

func (azure) Capabilities(cloud.Cluster) cloud.Capabilities { return cloud.Capabilities{} }

func (azure) Defaults(_, _ string) kops.Flags {
	return kops.Flags{"--control-plane-size=Standard_D4ls_v6", "--node-size=Standard_D4ls_v6"}
}

func (azure) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	zones := cloud.Shuffled(request, []string{"uksouth-1", "uksouth-2"})
	return zones[:min(request.Count, len(zones))], nil
}
