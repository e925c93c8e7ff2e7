package gce

import (
	"context"
	"fmt"
	"net/http"

	"google.golang.org/api/storage/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

// stagedDays is how long a staged build lasts if nothing deletes its bucket.
const stagedDays = 7

func (gce) CreateStore(ctx context.Context, store cloud.Store, cluster cloud.Cluster) error {
	client, err := NewStorage(ctx)
	if err != nil {
		return err
	}
	bucket, _, _ := SplitURL(store.URL)
	labels := cluster.RunInfo.Tags()
	labels[clusterLabel] = clusterHash(cluster.Name)
	wanted := storage.Bucket{Name: bucket, Location: cluster.Region, Labels: labels}
	if store.Public { // Only a staged build is.
		wanted.Lifecycle = &storage.BucketLifecycle{Rule: []*storage.BucketLifecycleRule{{
			Action:    &storage.BucketLifecycleRuleAction{Type: "Delete"},
			Condition: &storage.BucketLifecycleRuleCondition{Age: new(int64(stagedDays))},
		}}}
	}
	err = client.CreateBucket(ctx, cluster.Project, wanted)
	if statusOf(err) == http.StatusConflict {
		labels, err = client.Labels(ctx, bucket)
		if err == nil && labels[clusterLabel] != clusterHash(cluster.Name) {
			return fmt.Errorf("the bucket %s exists and is not this run's: set KOPS_STATE_STORE and --stage-location, or another PROW_JOB_ID", bucket)
		}
	}
	if err != nil || !store.Public {
		return err
	}
	return client.MakePublic(ctx, bucket)
}

func (i inspector) storeIsFree(ctx context.Context, url string) (bool, error) {
	client, err := NewStorage(ctx)
	if err != nil {
		return false, err
	}
	bucket, _, _ := SplitURL(url)
	labels, err := client.Labels(ctx, bucket)
	switch {
	case isNotFound(err):
		return true, nil
	case isDenied(err): // Names are global, so it may be another project's.
		return false, nil
	}
	return labels[clusterLabel] == clusterHash(i.cluster.Name), err
}

func (i inspector) deleteStaging(ctx context.Context, url string) error {
	client, err := NewStorage(ctx)
	if err != nil {
		return err
	}
	bucket, _, _ := SplitURL(url)
	labels, err := client.Labels(ctx, bucket)
	if statusOf(err) == http.StatusNotFound || err == nil && labels[clusterLabel] != clusterHash(i.cluster.Name) {
		return nil
	}
	if err != nil {
		return err
	}
	return client.DeleteBucket(ctx, bucket)
}

func (gce) StoreIsGone(ctx context.Context, url string) (bool, error) {
	bucket, _, ok := SplitURL(url)
	if !ok {
		return false, nil
	}
	client, err := NewStorage(ctx)
	if err != nil {
		return false, err
	}
	_, err = client.Labels(ctx, bucket)
	if statusOf(err) == http.StatusNotFound {
		return true, nil
	}
	return false, err
}
