package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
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
	var global sync.WaitGroup
	var roles []taggedRole
	global.Go(func() { roles = d.everyRole(ctx) })
	global.Go(func() { d.buckets(ctx) })
	gaps := inRegions(regions, func(region string) error {
		if err := d.tagged(ctx, region); err != nil {
			return err
		}
		d.queues(ctx, region)
		return nil
	})
	for _, store := range stores {
		d.store(ctx, store)
	}
	global.Wait()
	d.addIdentities(roles)
	targets := d.sorted()
	for i := range targets {
		targets[i].Stores = append(targets[i].Stores, stores...)
	}
	return targets, append(gaps, d.gaps...).Err()
}

// discoveriesAtOnce is for S3 and SQS, whose limits are far higher than IAM's.
const discoveriesAtOnce = 32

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
		gap := newGap(kind, region, id, err)
		if kind == kindBucket {
			gap.Role = sweep.RoleBucket
		}
		d.gaps = append(d.gaps, gap)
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
	urls = slices.DeleteFunc(urls, func(url string) bool { return !strings.HasSuffix(url, queueSuffix) })
	tags, errs := parallel.Map(discoveriesAtOnce, urls, func(url string) (map[string]string, error) { return queueTags(ctx, client, url) })
	for i, url := range urls {
		d.add(tags[i][legacyTag], region)
		d.check(kindQueue, region, url, errs[i])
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

type taggedRole struct {
	name string
	tags map[string]string
}

// everyRole reads the tags of all the account's roles, since a cluster's role may have any name.
func (d *discovery) everyRole(ctx context.Context) []taggedRole {
	client := iam.NewFromConfig(d.cfg)
	input := &iam.GetAccountAuthorizationDetailsInput{Filter: []iamtypes.EntityType{iamtypes.EntityTypeRole}, MaxItems: iamPageSize}
	roles, err := allPages(ctx, iam.NewGetAccountAuthorizationDetailsPaginator(client, input), func(p *iam.GetAccountAuthorizationDetailsOutput) (roles []taggedRole) {
		for _, role := range p.RoleDetailList {
			roles = append(roles, taggedRole{aws.ToString(role.RoleName), iamTags(role.Tags)})
		}
		return roles
	})
	if IsDenied(err) {
		return d.everyRoleSingly(ctx, client)
	}
	d.check(kindRole, "", "", err)
	return roles
}

// everyRoleSingly needs only the permissions that kops does, and a call for each role.
func (d *discovery) everyRoleSingly(ctx context.Context, client *iam.Client) (tagged []taggedRole) {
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
		tagged = append(tagged, taggedRole{name, tags[i]})
		// An account may hide its own administrative roles from the janitor.
		if isMachineRole(name) || !IsDenied(errs[i]) {
			d.check(kindRole, "", name, errs[i])
		}
	}
	return tagged
}

// addIdentities comes last: a role without kops' legacy tag joins a cluster that was found, and shows no new one.
func (d *discovery) addIdentities(roles []taggedRole) {
	for _, role := range roles {
		d.add(role.tags[legacyTag], "")
	}
	for cluster, target := range d.targets {
		for _, role := range roles {
			owned, _ := ownership(role.tags, cluster)
			if owned && !couldBeNamedFor(role.name, cluster) {
				target.Identities = append(target.Identities, role.name)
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
	client := s3.NewFromConfig(d.cfg)
	tags, errs := parallel.Map(discoveriesAtOnce, buckets, func(bucket types.Bucket) (map[string]string, error) {
		return bucketTags(ctx, client, *bucket.Name, func(o *s3.Options) { o.Region = cmp.Or(aws.ToString(bucket.BucketRegion), o.Region) })
	})
	for i, bucket := range buckets {
		region := aws.ToString(bucket.BucketRegion)
		d.add(tags[i][legacyTag], region, "s3://"+*bucket.Name)
		d.check(kindBucket, region, *bucket.Name, errs[i])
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
