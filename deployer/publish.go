package deployer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/gcs"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (r *run) checkMarkerDestination(ctx context.Context) error {
	client, err := gcs.New(ctx)
	if err == nil {
		err = client.CheckWritable(ctx, r.markerDestination())
	}
	if err != nil {
		return fmt.Errorf("--publish-version-marker: %w", err)
	}
	return nil
}

// markerDestination follows a retired bucket to its successor, as those who read the marker do.
func (p *plan) markerDestination() string {
	if path, ok := strings.CutPrefix(release.Current(p.PublishVersionMarker), gcsOverHTTPS); ok {
		return "gs://" + path
	}
	return p.PublishVersionMarker
}

const gcsOverHTTPS = "https://storage.googleapis.com/"

// publish marks the kops that made the cluster as good. It never reads the source marker again, which may have moved.
func (r *run) publish(ctx context.Context) error {
	tested := r.earlier
	if r.claimed {
		tested = r.current()
	}
	if tested.Kops.BaseURL == "" {
		return errors.New("--publish-version-marker: no record says which kops build made this cluster, so none can be called good")
	}
	if tested.Kops.Fallback || tested.Kubernetes.Fallback {
		return step.Warn(errors.New("no marker is published, since another build stood in for the one that the job asked for"))
	}
	client, err := gcs.New(ctx)
	if err != nil {
		return err
	}
	if err := client.Upload(ctx, r.markerDestination(), strings.NewReader(tested.Kops.BaseURL+"\n")); err != nil {
		return err
	}
	klog.Infof("published %s to %s", tested.Kops.BaseURL, r.markerDestination())
	step.Note(ctx, "published-marker", r.markerDestination())
	return nil
}
