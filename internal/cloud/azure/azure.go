// Package azure implements cloud.Cloud for Azure.
package azure

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type azure struct {
	cloud.FixedStore
	*memory
}

// memory lasts as long as the process.
type memory struct {
	credential func() (azcore.TokenCredential, error)
	clock      cloud.Clock
	// principals are those of scale sets. Their role assignments outlast them.
	principals sweep.Proofs
	// shared has the resource groups that a spec has shown to be shared, and deleted the resources that are gone from those.
	shared, deleted sync.Map
}

const (
	scheme = "azureblob://"
	// jobTag and createdTag are those of upstream's deployer.
	jobTag, createdTag = "prow.k8s.io_job", "creationTimestamp"
)

// New returns the cloud.
func New() cloud.Cloud {
	return azure{cloud.FixedStore{URL: scheme + "stkopsstatestore/cluster-state"}, &memory{credential: sync.OnceValues(newCredential)}}
}

var zoneName = regexp.MustCompile(`^[a-z\d]+-\d+$`)

func (azure) Traits() cloud.Traits {
	return cloud.Traits{
		SSHUser: "kops", Zone: zoneName, ExampleZone: "uksouth-1", AccountFlag: "azure-subscription-id", ProvesAtUp: true, HasScaleSets: true,
		SharedByName: []string{"azure-resource-group-name", "azure-route-table-name"},
		// kops tries a failed listing four times with this pause, which must outlast a short outage.
		DeletePause: 20 * time.Second,
		// The cluster's name is its resource group's, which has at most 90 characters.
		Names:  cloud.NameRules{Max: 90, Domain: domain},
		Labels: cloud.LabelRules{Job: jobTag, Created: createdTag, Invalid: cloud.InvalidInKopsLabel, Max: 256},
	}
}

// domain is empty unless the job asks for a local one.
func domain(configured string, _ bool) string {
	if kops.InDomain(configured, kops.LocalDomain) {
		return configured
	}
	return ""
}

func (a azure) Capabilities(cluster cloud.Cluster) cloud.Capabilities {
	a.principals.Add(cluster.Name, cluster.ProvedRun.Tags(), cluster.Proofs...)
	s := newSweeper(a.memory, cmp.Or(cluster.Account, os.Getenv("AZURE_SUBSCRIPTION_ID")))
	return cloud.Capabilities{
		Sweeper:   s,
		Proofs:    func() []string { return s.ProofsOf(cluster.Name, cluster.RunInfo.Run) },
		Instances: func(ctx context.Context) ([]cloud.Instance, error) { return s.instances(ctx, cluster.Name) },
		CheckCredentials: func(ctx context.Context) (expired bool, err error) {
			_, err = s.Account(ctx)
			class, _ := s.Classify("", err)
			return class == sweep.Expired, cmp.Or(err, s.CheckSettings(ctx, cluster.Stores))
		},
	}
}

func (azure) Defaults(_, _ string) kops.Flags {
	return kops.Flags{"--control-plane-size=Standard_D4ls_v6", "--node-size=Standard_D4ls_v6"}
}

func (azure) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	zones := cloud.Shuffled(request, []string{"uksouth-1", "uksouth-2"})
	return zones[:min(request.Count, len(zones))], nil
}
