// Package azure holds the deployer's defaults for Azure.
package azure

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type azure struct{ cloud.FixedStore }

// New returns the cloud.
func New() cloud.Cloud {
	return azure{cloud.FixedStore{URL: "azureblob://stkopsstatestore/cluster-state"}}
}

func (azure) Traits() cloud.Traits {
	// The cluster's name is its resource group's, which has at most 90 characters.
	return cloud.Traits{SSHUser: "kops", JobLabel: "prow.k8s.io_job", BadInLabel: cloud.PlainLabels, MaxLabel: 256, MaxName: 90}
}

func (azure) Defaults(string) kops.Flags {
	return kops.Flags{"--control-plane-size=Standard_D4ls_v6", "--node-size=Standard_D4ls_v6"}
}

func (azure) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	zones := cloud.Shuffled(request, []string{"uksouth-1", "uksouth-2"})
	return zones[:min(request.Count, len(zones))], nil
}
