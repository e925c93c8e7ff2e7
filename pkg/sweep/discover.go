package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
)

// Discover returns a target for every kops cluster that has left a trace in
// the regions, in IAM, in a run's bucket or in one of the state stores. If some
// searches fail, it returns the rest with the error.
func Discover(ctx context.Context, cfg aws.Config, regions, stores []string) ([]Target, error) {
	d := &discovery{cfg: cfg, targets: map[string]*Target{}}
	err := errors.Join(inRegions(regions, func(region string) error { return d.region(ctx, region) }), d.roles(ctx), d.buckets(ctx))
	for _, store := range stores {
		err = errors.Join(err, d.store(ctx, store))
	}
	var targets []Target
	for _, t := range d.targets {
		t.Stores = append(t.Stores, stores...)
		targets = append(targets, *t)
	}
	slices.SortFunc(targets, func(a, b Target) int { return strings.Compare(a.Cluster, b.Cluster) })
	return targets, err
}

type discovery struct {
	cfg     aws.Config
	mu      sync.Mutex
	targets map[string]*Target
}

func (d *discovery) add(cluster, region string, stores ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if cluster == "" {
		return
	}
	if d.targets[cluster] == nil {
		d.targets[cluster] = &Target{Cluster: cluster}
	}
	t := d.targets[cluster]
	if t.Stores = append(t.Stores, stores...); region != "" && !slices.Contains(t.Regions, region) {
		t.Regions = append(t.Regions, region)
	}
}

func unlessGone(err error) error {
	if awsx.IsNotFound(err) {
		return nil
	}
	return err
}

func (d *discovery) region(ctx context.Context, region string) error {
	cfg := awsx.In(d.cfg, region)
	tags, err := describeTags(ctx, cfg, awsx.Filter("key", legacyTag))
	if err != nil {
		return err
	}
	for _, tag := range tags {
		d.add(aws.ToString(tag.Value), region)
	}
	// kops makes the node termination handler's queue first, and may have got no further.
	client := sqs.NewFromConfig(cfg)
	urls, err := queueURLs(ctx, client, nil)
	for _, url := range urls {
		if strings.HasSuffix(url, "-nth") {
			tags, tagsErr := queueTags(ctx, client, url)
			d.add(tags[legacyTag], region)
			err = errors.Join(err, unlessGone(tagsErr))
		}
	}
	return err
}

func (d *discovery) roles(ctx context.Context) error {
	client := iam.NewFromConfig(d.cfg)
	roles, err := allRoles(ctx, client)
	for _, role := range roles {
		if name := aws.ToString(role.RoleName); isMachineRole(name) {
			tags, tagsErr := roleTags(ctx, client, name)
			d.add(tags[legacyTag], "")
			err = errors.Join(err, unlessGone(tagsErr))
		}
	}
	return err
}

func (d *discovery) buckets(ctx context.Context) error {
	buckets, err := runBuckets(ctx, d.cfg)
	for _, bucket := range buckets {
		region := aws.ToString(bucket.BucketRegion)
		tags, tagsErr := awsx.BucketTags(ctx, s3.NewFromConfig(awsx.In(d.cfg, region)), *bucket.Name)
		d.add(tags[legacyTag], region, "s3://"+*bucket.Name)
		err = errors.Join(err, unlessGone(tagsErr))
	}
	return err
}

func (d *discovery) store(ctx context.Context, store string) error {
	bucket, prefix, ok := awsx.SplitS3(store)
	if !ok {
		return fmt.Errorf("the state store %q is not an s3:// URL", store)
	}
	client, err := awsx.BucketClient(ctx, d.cfg, bucket)
	if err != nil {
		return fmt.Errorf("opening %s: %w", store, err)
	}
	folders, err := awsx.All(ctx, s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix, Delimiter: aws.String("/")}),
		func(p *s3.ListObjectsV2Output) []types.CommonPrefix { return p.CommonPrefixes })
	for _, folder := range folders {
		d.add(strings.TrimSuffix(strings.TrimPrefix(aws.ToString(folder.Prefix), prefix), "/"), "")
	}
	return err
}
