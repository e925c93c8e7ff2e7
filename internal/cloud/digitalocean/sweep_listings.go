package digitalocean

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/digitalocean/godo"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// listings has the droplets with a cluster's tag, and the account's other resources.
type listings struct {
	droplets  []godo.Droplet
	volumes   []godo.Volume
	balancers []godo.LoadBalancer
	vpcs      []*godo.VPC
	keys      []godo.Key
}

// A keyList keeps the account's SSH keys from one pass to the next, since the API lists them only ten times a minute.
type keyList struct {
	keys    []godo.Key
	isFresh atomic.Bool
}

// listAll fails without the droplets, since they show whose the rest is. Any other listing that fails is a gap.
func (s *sweeper) listAll(ctx context.Context, target sweep.Target, keys *keyList) (all listings, gaps sweep.Gaps, err error) {
	api, err := s.api()
	if err != nil {
		return all, nil, err
	}
	listVolumes := func(ctx context.Context, options *godo.ListOptions) ([]godo.Volume, *godo.Response, error) {
		return api.Storage.ListVolumes(ctx, &godo.ListVolumeParams{ListOptions: options})
	}
	var volumesErr, balancersErr, vpcsErr, keysErr error
	var wg sync.WaitGroup
	wg.Go(func() { all.droplets, err = s.listDroplets(ctx, target.Cluster) })
	wg.Go(func() { all.volumes, volumesErr = allPages(ctx, listVolumes) })
	wg.Go(func() { all.balancers, balancersErr = allPages(ctx, api.LoadBalancers.List) })
	wg.Go(func() { all.vpcs, vpcsErr = allPages(ctx, api.VPCs.List) })
	wantsKeys := target.Roles == nil && (target.Kinds == nil || slices.Contains(target.Kinds, kindKey))
	if wantsKeys && !keys.isFresh.Load() {
		keys.keys, keysErr = allPages(ctx, api.Keys.List)
		keys.isFresh.Store(keysErr == nil)
	}
	wg.Wait()
	all.keys = keys.keys
	gaps.Note(kindVolume, volumesErr)
	gaps.Note(kindBalancer, balancersErr)
	gaps.Note(kindVPC, vpcsErr)
	gaps.Note(kindKey, keysErr)
	return all, gaps, err
}

func (s *sweeper) listDroplets(ctx context.Context, cluster string) ([]godo.Droplet, error) {
	api, err := s.api()
	if err != nil {
		return nil, err
	}
	return allPages(ctx, func(ctx context.Context, options *godo.ListOptions) ([]godo.Droplet, *godo.Response, error) {
		return api.Droplets.ListByTag(ctx, clusterTag+kops.Dashed(cluster), options)
	})
}
