// Package publish marks the kops build that passed the tests as good, by writing its URL to a version marker.
package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gcs"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
)

// Verb is PublishMarker.
var Verb = verb.Verb{
	Name: "PublishMarker", Phase: verb.Publish, Run: publish,
	Wanted: func(p *plan.Plan) bool { return p.Test && p.PublishVersionMarker != "" },
}

// CheckDestination lets Up find out early that the marker cannot be written.
func CheckDestination(ctx context.Context, p *plan.Plan) error {
	client, err := gcs.New(ctx)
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
	client, err := gcs.New(ctx)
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
