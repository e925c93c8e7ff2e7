package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
)

// inRegions calls look for all regions at once, since each has its own rate limits.
func inRegions(regions []string, look func(region string) error) error {
	errs := make([]error, len(regions))
	var wg sync.WaitGroup
	for i, region := range regions {
		wg.Go(func() {
			if err := look(region); err != nil {
				errs[i] = fmt.Errorf("searching %s: %w", region, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Locate returns the regions that show a trace of the cluster, with two filtered
// calls in each. If some regions fail, it returns the rest with the error.
func Locate(ctx context.Context, cfg aws.Config, cluster string, regions []string) ([]string, error) {
	hit := make([]string, len(regions))
	err := inRegions(regions, func(region string) error {
		s := &scope{Target: Target{Cluster: cluster}, cfg: awsx.In(cfg, region)}
		index, indexErr := readTagIndex(ctx, s.cfg, cluster)
		groups, groupsErr := listGroups(ctx, s)
		if len(index)+len(groups) > 0 {
			hit[slices.Index(regions, region)] = region
		}
		if indexErr != nil {
			return indexErr
		}
		return groupsErr
	})
	return slices.DeleteFunc(hit, func(region string) bool { return region == "" }), err
}
