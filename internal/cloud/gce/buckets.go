package gce

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
)

func (gce) CreateStore(ctx context.Context, store cloud.Store, cluster cloud.Cluster) error {
	client, err := NewStorage(ctx)
	if err != nil {
		return err
	}
	bucket, _, _ := SplitURL(store.URL)
	labels := cluster.RunInfo.Tags()
	labels[clusterLabel] = clusterHash(cluster.Name)
	err = client.CreateBucket(ctx, cluster.Project, bucket, cluster.Region, labels)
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
