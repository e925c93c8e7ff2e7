// Package gce is the deployer's Google Compute Engine: defaults, zones and buckets.
package gce

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/gcs"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Cloud is one project of GCE.
type Cloud struct {
	// Project may be set late, once it is leased.
	Project string
	// Suffix ends the names of the run's buckets.
	Suffix string
}

var badInLabel = regexp.MustCompile(`[^a-z0-9_-]`)

// Traits implements cloud.Cloud.
func (*Cloud) Traits() cloud.Traits {
	return cloud.Traits{KeyPrefix: "GCE", JobLabel: "prow_k8s_io_job", BadInLabel: badInLabel, MaxLabel: 63, MaxName: 63}
}

// Defaults implements cloud.Cloud.
func (c *Cloud) Defaults(arch string) kops.Flags {
	size := "e2-standard-2"
	if arch == "arm64" {
		size = "n4a-standard-2"
	}
	return kops.Flags{"--control-plane-size=" + size, "--node-size=" + size, "--node-volume-size=100", "--networking=kubenet", "--project=" + c.Project}
}

// Stores implements cloud.Cloud.
func (c *Cloud) Stores(owner.Stamp) (state, discovery cloud.Store) {
	return cloud.Store{URL: c.bucket("state"), Create: true}, cloud.Store{}
}

// Staging is the run's own bucket for a build. Machines read it without credentials.
func (c *Cloud) Staging() cloud.Store {
	return cloud.Store{URL: c.bucket("staging"), Create: true, Public: true}
}

func (c *Cloud) bucket(purpose string) string {
	return "gs://" + strings.NewReplacer(":", "-", ".", "-").Replace(c.Project) + "-" + purpose + "-" + c.Suffix
}

// zones gives the letters of each region's zones.
var zones = []struct{ region, letters string }{
	{"us-central1", "abc"}, {"us-east1", "bcd"}, {"us-east4", "abc"}, {"us-west1", "abc"}, {"us-west2", "abc"}, {"us-west3", "abc"}, {"us-west4", "abc"},
}

// PickZones implements cloud.Cloud.
func (*Cloud) PickZones(_ context.Context, request cloud.ZoneRequest) ([]string, error) {
	choice := cloud.Shuffled(request, zones)[0]
	var picked []string
	for _, letter := range cloud.Shuffled(request, []rune(choice.letters))[:min(request.Count, len(choice.letters))] {
		picked = append(picked, choice.region+"-"+string(letter))
	}
	return picked, nil
}

// holderLabel says which cluster a run made a bucket for. A name may not fit a label, so it holds a hash.
const holderLabel = "kubetest2-kops-cluster"

func holder(cluster cloud.Cluster) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(cluster.Name)))[:32]
}

// CreateStore implements cloud.Cloud.
func (c *Cloud) CreateStore(ctx context.Context, store cloud.Store, cluster cloud.Cluster) error {
	client, err := gcs.New(ctx)
	if err != nil {
		return err
	}
	bucket, _, _ := gcs.Split(store.URL)
	labels := cluster.Stamp.Tags()
	labels[holderLabel] = holder(cluster)
	if err = client.CreateBucket(ctx, c.Project, bucket, labels); gcs.Status(err) == http.StatusConflict {
		if labels, err = client.Labels(ctx, bucket); err == nil && labels[holderLabel] != holder(cluster) {
			return fmt.Errorf("the bucket %s exists and is not this run's: set KOPS_STATE_STORE and --stage-location, or another PROW_JOB_ID", bucket)
		}
	}
	if err != nil || !store.Public {
		return err
	}
	return client.MakePublic(ctx, bucket)
}

// DeleteStore implements cloud.Cloud.
func (*Cloud) DeleteStore(ctx context.Context, url string, cluster cloud.Cluster) error {
	client, err := gcs.New(ctx)
	if err != nil {
		return err
	}
	bucket, _, _ := gcs.Split(url)
	labels, err := client.Labels(ctx, bucket)
	if gcs.Status(err) == http.StatusNotFound || err == nil && labels[holderLabel] != holder(cluster) {
		return nil
	}
	if err != nil {
		return err
	}
	return client.DeleteBucket(ctx, bucket)
}

// StoreIsGone implements cloud.Cloud.
func (*Cloud) StoreIsGone(ctx context.Context, url string) (bool, error) {
	bucket, _, ok := gcs.Split(url)
	if !ok {
		return false, nil
	}
	client, err := gcs.New(ctx)
	if err != nil {
		return false, err
	}
	if _, err = client.Labels(ctx, bucket); gcs.Status(err) == http.StatusNotFound {
		return true, nil
	}
	return false, err
}
