// Package digitalocean implements cloud.Cloud for DigitalOcean. It has defaults only, and makes no call to DigitalOcean.
package digitalocean

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

type digitalOcean struct{ cloud.FixedStore }

// New returns the cloud.
func New() cloud.Cloud { return digitalOcean{cloud.FixedStore{URL: "do://e2e-kops-space"}} }

func (digitalOcean) Traits() cloud.Traits {
	return cloud.Traits{
		SSHUser: "root", KeyPrefix: "DO",
		Names:  cloud.NameRules{Max: 200},
		Labels: cloud.LabelRules{Invalid: cloud.InvalidInKopsLabel, Max: 256},
	}
}

func (digitalOcean) Capabilities(cloud.Cluster) cloud.Capabilities { return cloud.Capabilities{} }

func (digitalOcean) Defaults(_, _ string) kops.Flags {
	return kops.Flags{"--control-plane-size=c2-16vcpu-32gb", "--node-size=c2-16vcpu-32gb"}
}

// PickZones returns one, since a zone there is a whole region.
func (digitalOcean) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	return cloud.Shuffled(request, []string{"nyc1", "nyc3", "tor1", "lon1", "sgp1", "blr1", "sfo3", "ams3", "fra1"})[:1], nil
}
