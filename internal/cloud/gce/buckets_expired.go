package gce

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/storage/v1"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

var runBucketName = regexp.MustCompile(`-(state|staging)-[a-z0-9-]{4}$`)

// DeleteExpiredStores deletes the state and staging buckets of expired runs, except those at the URLs in spared.
// It does not look for their clusters, so it is only for a leased project, in which Boskos' janitor has deleted those.
func (g gce) DeleteExpiredStores(ctx context.Context, project string, spared []string) error {
	client, err := NewStorage(ctx)
	if err != nil {
		return err
	}
	now, err := g.connection.Now(ctx, project)
	if err != nil {
		return err
	}
	buckets, err := client.Buckets(ctx, project)
	if err != nil {
		return fmt.Errorf("listing the buckets of %s: %w", project, err)
	}
	var errs []error
	for _, b := range buckets {
		isOfRun := b.Labels[clusterLabel] != "" && runBucketName.MatchString(b.Name)
		if isOfRun && hasExpired(b.Labels, now) && !slices.Contains(spared, "gs://"+b.Name) {
			errs = append(errs, deleteUnlessWanted(ctx, client, b, now))
		}
	}
	return errors.Join(errs...)
}

// hasExpired is false for labels that name no run or no time, or that ask to keep the cluster.
func hasExpired(labels map[string]string, now time.Time) bool {
	run, _ := owner.Read(labels)
	return !run.Expires.IsZero() && run.Expires.Before(now) && !owner.Kept(labels)
}

func deleteUnlessWanted(ctx context.Context, client *Storage, b *storage.Bucket, now time.Time) error {
	bucket := client.Bucket(b.Name)
	keys, err := bucket.List(ctx, "")
	if err != nil {
		return fmt.Errorf("listing %s: %w", bucket.URL(), err)
	}
	for _, key := range keys {
		wanted, err := isWanted(ctx, bucket, key, b.Labels[clusterLabel], now)
		if wanted || err != nil {
			return err
		}
	}
	klog.Infof("deleting %s, which the expired run %s has left", bucket.URL(), owner.Run(b.Labels))
	return client.DeleteBucket(ctx, b.Name)
}

// isWanted reports whether an object is the spec or the lock of a cluster that is kept, extended or in use, or is not the bucket's own.
func isWanted(ctx context.Context, bucket sweep.Bucket, key, ownHash string, now time.Time) (bool, error) {
	cluster, isSpec := strings.CutSuffix(key, "/"+sweep.SpecFile)
	switch {
	case isSpec && clusterHash(cluster) != ownHash:
		return true, nil
	case isSpec:
		spec, err := sweep.ReadSpec(ctx, bucket, key)
		run, _ := owner.Read(spec.Spec.CloudLabels)
		return owner.Kept(spec.Spec.CloudLabels) || run.Expires.After(now), err
	case !strings.HasSuffix(key, owner.LockSuffix):
		return false, nil
	}
	data, err := bucket.Read(ctx, key)
	if err != nil {
		return false, fmt.Errorf("reading %s/%s: %w", bucket.URL(), key, err)
	}
	lock := owner.ParseLock(data)
	return lock.Keep || lock.Expires.After(now) || lock.InUse(now), nil
}
