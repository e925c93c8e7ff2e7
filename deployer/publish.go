package deployer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// PublishMarker marks the kops build that passed the tests as good, by writing its URL to a version marker.
var PublishMarker = Verb{
	Name: "PublishMarker", Phase: Publish, Run: publish,
	Wanted: func(p *plan.Plan) bool { return p.Test && p.PublishVersionMarker != "" },
}

// checkMarkerDestination lets Up find out early that the marker cannot be written.
func checkMarkerDestination(ctx context.Context, p *plan.Plan) error {
	client, err := gce.NewStorage(ctx)
	if err == nil {
		err = client.CheckWritable(ctx, p.MarkerDestination)
	}
	if err != nil {
		return fmt.Errorf("--publish-version-marker: %w", err)
	}
	return nil
}

// publish takes the build from the record. It never reads the source marker again, which may have changed.
func publish(ctx context.Context, s *run.State) error {
	tested, destination := s.Stored, s.Plan.MarkerDestination
	if s.Plan.Up || s.Plan.Upgrade.Wanted && tested.Cluster != "" {
		tested = s.Record()
	}
	if tested.Kops.BaseURL == "" {
		return errors.New("--publish-version-marker: no record says which kops build made this cluster, so none can be called good")
	}
	if tested.Kops.Fallback || tested.Kubernetes.Fallback {
		return step.Warn(errors.New("no marker is published, since the run used a fallback and not the build that the job asked for"))
	}
	client, err := gce.NewStorage(ctx)
	if err != nil {
		return err
	}
	if err := client.Upload(ctx, destination, strings.NewReader(tested.Kops.BaseURL+"\n")); err != nil {
		return err
	}
	klog.Infof("published %s to %s", tested.Kops.BaseURL, destination)
	step.SetMetadata(ctx, "published-marker", destination)
	return nil
}
