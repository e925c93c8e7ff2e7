package plantest

import (
	"slices"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

// UseEmptyCloud replaces DigitalOcean, until the test ends, with a cloud that makes no call. Its account is empty, and
// only kops can read its default state store.
func UseEmptyCloud(t *testing.T) {
	before := providers.All
	t.Cleanup(func() { providers.All = before })
	empty := providers.Provider{Name: "digitalocean", New: func() cloud.Cloud { return emptyCloud{digitalocean.New()} }}
	providers.All = slices.Insert(slices.Clone(before), 0, empty)
}

type emptyCloud struct{ cloud.Cloud }

func (emptyCloud) Capabilities(cloud.Cluster) cloud.Capabilities {
	return cloud.Capabilities{Sweeper: sweeptest.New("")}
}

func (c emptyCloud) Stores(names cloud.StoreNames) cloud.Stores {
	stores := c.Cloud.Stores(names)
	stores.State = cloud.Store{URL: "do://store"}
	return stores
}
