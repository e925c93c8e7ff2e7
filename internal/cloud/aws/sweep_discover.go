package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/parallel"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// Discover implements sweep.Searcher. It looks at EC2 tags, queues, IAM roles, the runs' buckets and the stores.
func (p Sweeper) Discover(ctx context.Context, regions, stores []string) ([]sweep.Target, error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	d := newDiscovery(cfg)
	gaps := inRegions(regions, func(region string) error {
		if err := d.tagged(ctx, region); err != nil {
			return err
		}
		d.queues(ctx, region)
		return nil
	})
	d.buckets(ctx)
	for _, store := range stores {
		d.store(ctx, store)
	}
	d.everyRole(ctx)
	targets := d.sorted()
	for i := range targets {
		targets[i].Stores = append(targets[i].Stores, stores...)
	}
	return targets, append(gaps, d.gaps...).Err()
}

type discovery struct {
	cfg     aws.Config
	mu      sync.Mutex
	targets map[string]*sweep.Target
	gaps    sweep.Gaps
}

func newDiscovery(cfg aws.Config) *discovery {
	return &discovery{cfg: cfg, targets: map[string]*sweep.Target{}}
}

func (d *discovery) sorted() (targets []sweep.Target) {
	for _, name := range slices.Sorted(maps.Keys(d.targets)) {
		targets = append(targets, *d.targets[name])
	}
	return targets
}

func (d *discovery) add(cluster, region string, stores ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if cluster == "" {
		return
	}
	if d.targets[cluster] == nil {
		d.targets[cluster] = &sweep.Target{Cluster: cluster}
	}
	t := d.targets[cluster]
	t.Stores = append(t.Stores, stores...)
	if region != "" && !slices.Contains(t.Regions, region) {
		t.Regions = append(t.Regions, region)
	}
}

// check records a failed call as a gap, unless the resource was deleted after it was listed.
func (d *discovery) check(kind, region, id string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil && (id == "" || !IsNotFound(err)) {
		d.gaps = append(d.gaps, newGap(kind, region, id, err))
	}
}

func (d *discovery) tagged(ctx context.Context, region string) error {
	tags, err := describeTags(ctx, inRegion(d.cfg, region), EC2Filter("key", legacyTag))
	for _, tag := range tags {
		d.add(aws.ToString(tag.Value), region)
	}
	return err
}

// queues finds clusters that have only the node termination handler's queue, which kops creates first.
func (d *discovery) queues(ctx context.Context, region string) {
	client := sqs.NewFromConfig(inRegion(d.cfg, region))
	urls, err := queueURLs(ctx, client, nil)
	d.check(kindQueue, region, "", err)
	for _, url := range urls {
		if strings.HasSuffix(url, queueSuffix) {
			tags, err := queueTags(ctx, client, url)
			d.add(tags[legacyTag], region)
			d.check(kindQueue, region, url, err)
		}
	}
}

// roles finds the clusters whose names begin with start, by the IAM roles of their machines.
func (d *discovery) roles(ctx context.Context, start string) {
	client := iam.NewFromConfig(d.cfg)
	roles, err := allRoles(ctx, client)
	d.check(kindRole, "", "", err)
	for _, role := range roles {
		name := aws.ToString(role.RoleName)
		wanted := machineRole(name) + "." + start
		if isMachineRole(name) && strings.HasPrefix(name+".", wanted[:min(len(wanted), maxIAMName-hashLength-1)]) {
			tags, err := roleTags(ctx, client, name)
			d.add(tags[legacyTag], "")
			d.check(kindRole, "", name, err)
		}
	}
}

// everyRole reads the tags of all the account's roles, with one call for each, since a cluster's role may have any
// name. It comes last: a role without kops' legacy tag joins a cluster that was found, and shows no new one.
func (d *discovery) everyRole(ctx context.Context) {
	client := iam.NewFromConfig(d.cfg)
	roles, err := allRoles(ctx, client)
	d.check(kindRole, "", "", err)
	var names []string
	for _, role := range roles {
		if !isManagedByAWS(aws.ToString(role.Path)) {
			names = append(names, aws.ToString(role.RoleName))
		}
	}
	tags, errs := parallel.Map(readsAtOnce, names, func(name string) (map[string]string, error) { return roleTags(ctx, client, name) })
	for i, name := range names {
		d.add(tags[i][legacyTag], "")
		// An account may hide its own administrative roles from the janitor.
		if isMachineRole(name) || !IsDenied(errs[i]) {
			d.check(kindRole, "", name, errs[i])
		}
	}
	for cluster, target := range d.targets {
		for i, name := range names {
			owned, _ := ownership(tags[i], cluster)
			if owned && !couldBeNamedFor(name, cluster) {
				target.Identities = append(target.Identities, name)
			}
		}
	}
}

func isManagedByAWS(rolePath string) bool {
	return strings.HasPrefix(rolePath, "/aws-service-role/") || strings.HasPrefix(rolePath, "/aws-reserved/")
}

func (d *discovery) buckets(ctx context.Context) {
	buckets, err := runBuckets(ctx, d.cfg)
	d.check(kindBucket, "", "", err)
	for _, bucket := range buckets {
		region := aws.ToString(bucket.BucketRegion)
		tags, err := bucketTags(ctx, s3.NewFromConfig(inRegion(d.cfg, region)), *bucket.Name)
		d.add(tags[legacyTag], region, "s3://"+*bucket.Name)
		d.check(kindBucket, region, *bucket.Name, err)
	}
}

func (d *discovery) store(ctx context.Context, store string) {
	bucket, prefix, ok := SplitS3(store)
	if !ok {
		d.check(kindState, "", "", fmt.Errorf("the state store %q is not an s3:// URL", store))
		return
	}
	client, err := bucketClient(ctx, d.cfg, bucket)
	var names []string
	if err == nil {
		pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: &prefix, Delimiter: aws.String("/")})
		names, err = allPages(ctx, pages, func(p *s3.ListObjectsV2Output) []string {
			return append(each(p.CommonPrefixes, func(c types.CommonPrefix) *string { return c.Prefix }), each(p.Contents, func(o types.Object) *string { return o.Key })...)
		})
	}
	if err != nil {
		d.check(kindState, "", "", fmt.Errorf("%s: %w", store, err))
	}
	for _, name := range names {
		for _, suffix := range []string{"/", owner.LockSuffix} {
			if cluster, ok := strings.CutSuffix(strings.TrimPrefix(name, prefix), suffix); ok {
				d.add(cluster, "")
			}
		}
	}
}
