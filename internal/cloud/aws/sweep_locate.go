package aws

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// inRegions calls look for all regions at once, since each has its own rate limits.
func inRegions(regions []string, look func(region string) error) (gaps sweep.Gaps) {
	errs := make([]error, len(regions))
	var wg sync.WaitGroup
	for i, region := range regions {
		wg.Go(func() { errs[i] = look(region) })
	}
	wg.Wait()
	for i, err := range errs {
		if err != nil {
			gaps = append(gaps, newGap("", regions[i], "", err))
		}
	}
	return gaps
}

// Locate implements sweep.Searcher, with two filtered calls in each region.
func (p Sweeper) Locate(ctx context.Context, cluster string, regions []string) ([]string, error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	hit := make([]string, len(regions))
	gaps := inRegions(regions, func(region string) error {
		s := &scope{Scope: &sweep.Scope{Target: sweep.Target{Cluster: cluster}}, cfg: inRegion(cfg, region)}
		index, indexErr := readTagIndex(ctx, s.cfg, cluster)
		groups, groupsErr := listGroups(ctx, s)
		if len(index)+len(groups) > 0 {
			hit[slices.Index(regions, region)] = region
		}
		return cmp.Or(indexErr, groupsErr)
	})
	return slices.DeleteFunc(hit, func(region string) bool { return region == "" }), gaps.Err()
}

// namesLimit keeps a region that is down from delaying Down.
const namesLimit = 45 * time.Second

// Names implements sweep.Searcher. It finds the clusters that have a VPC or a launch template, with one call
// in each region, or a folder in the stores. It also finds clusters whose names start with prefix by their IAM
// roles.
func (p Sweeper) Names(ctx context.Context, prefix string, stores []string) (map[string]owner.RunInfo, error) {
	ctx, cancel := poll.Within(ctx, namesLimit)
	defer cancel()
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	regions, err := p.LikelyRegions(ctx)
	if err != nil {
		return nil, err
	}
	runs := map[string]owner.RunInfo{}
	d := newDiscovery(cfg)
	var mu sync.Mutex
	// A region that cannot be read costs only suggestions: the roles show the job's clusters in every region.
	_ = inRegions(regions, func(region string) error {
		tags, err := describeTags(ctx, inRegion(cfg, region), EC2Filter("resource-type", "vpc", "launch-template"), EC2Filter("key", append(owner.RunKeys(), legacyTag)...))
		mu.Lock()
		defer mu.Unlock()
		for _, tags := range byResource(tags) {
			if cluster := tags[legacyTag]; cluster != "" && runs[cluster].Run == "" {
				runs[cluster], _ = owner.Read(tags)
			}
		}
		return err
	})
	if prefix != "" {
		d.roles(ctx, prefix)
	}
	for _, store := range stores {
		d.store(ctx, store)
	}
	for cluster := range d.targets {
		if _, known := runs[cluster]; !known {
			runs[cluster] = owner.RunInfo{}
		}
	}
	if gaps := d.gaps.Without(func(gap sweep.Gap) bool { return gap.Kind != kindRole }); len(gaps) > 0 {
		return runs, &sweep.UnknownError{Cluster: prefix + ".*", Gaps: gaps}
	}
	return runs, nil
}
