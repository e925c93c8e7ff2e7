// Package digitalocean implements cloud.Cloud for DigitalOcean.
package digitalocean

import (
	"cmp"
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const scheme = "do://"

type digitalOcean struct {
	cloud.FixedStore
	sweeper *sweeper
}

// New returns the cloud.
func New() cloud.Cloud {
	return digitalOcean{cloud.FixedStore{URL: scheme + "e2e-kops-space"}, newSweeper()}
}

func (digitalOcean) Traits() cloud.Traits {
	return cloud.Traits{
		SSHUser: "root", KeyPrefix: "DO", ProvesAtUp: true, HidesDeletion: true,
		// kops tries a failed listing four times with this pause. An account may make only 5,000 calls an hour.
		DeletePause: 20 * time.Second,
		// kops puts 24 characters before the name of an etcd volume, cuts that to 64, and deletes only one with the whole name.
		Names:  cloud.NameRules{Max: 200, MaxDefault: 40},
		Labels: cloud.LabelRules{Invalid: cloud.InvalidInKopsLabel, Max: 256},
	}
}

func (d digitalOcean) Capabilities(cluster cloud.Cluster) cloud.Capabilities {
	s := d.sweeper
	s.learn(cluster)
	return cloud.Capabilities{
		Sweeper:   s,
		Proofs:    func() []string { return s.ProofsOf(cluster.Name, cluster.RunInfo.Run) },
		Instances: func(ctx context.Context) ([]cloud.Instance, error) { return s.instances(ctx, cluster.Name) },
		CheckCredentials: func(ctx context.Context) (expired bool, err error) {
			_, err = s.probe(ctx)
			class, _ := s.Classify("", err)
			return class == sweep.Expired, cmp.Or(err, s.CheckSettings(ctx, cluster.Stores))
		},
	}
}

func (digitalOcean) Defaults(_, _ string) kops.Flags {
	return kops.Flags{"--control-plane-size=c2-16vcpu-32gb", "--node-size=c2-16vcpu-32gb"}
}

// PickZones returns one, since a zone there is a whole region.
func (digitalOcean) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	return cloud.Shuffled(request, []string{"nyc1", "nyc3", "tor1", "lon1", "sgp1", "blr1", "sfo3", "ams3", "fra1"})[:1], nil
}
