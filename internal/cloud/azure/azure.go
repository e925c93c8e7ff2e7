// Package azure implements cloud.Cloud for Azure. It has defaults only, and makes no call to Azure.
package azure

import (
	"context"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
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
	}
}

// domain is empty unless the job asks for a local one.
func domain(configured string, _ bool) string {
	if kops.InDomain(configured, kops.LocalDomain) {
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
