package deployer

import (
	"context"
	"strconv"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// usageWait is how long Down waits for a price once the cluster is gone.
const usageWait = 2 * time.Second

// noteUsage puts the run's machine hours and their cost in the metadata. It works beside the dump and the deletion, until finish.
func (d *deletion) noteUsage(ctx context.Context) (finish func()) {
	can, created := d.s.Capabilities(), d.s.Record().SpecWritten
	if can.Instances == nil || created.IsZero() || d.s.Standing != run.OwnRun {
		return func() {}
	}
	asking, cancel := context.WithCancel(ctx)
	var count int
	var price float64
	done := make(chan struct{})
	go func() {
		defer close(done)
		instances, err := can.Instances(asking)
		count = len(instances)
		if count > 0 && can.HourlyPrice != nil {
			price, err = can.HourlyPrice(asking, instances)
		}
		if err != nil {
			klog.V(1).Infof("the machines' cost is unknown: %s", step.OneLine(err.Error()))
			price = 0
		}
	}()
	return func() {
		timer := time.AfterFunc(usageWait, cancel)
		defer timer.Stop()
		<-done
		cancel()
		// A machine that was replaced has left no trace, so its successor stands for both.
		hours := time.Since(created).Hours()
		if count > 0 {
			step.SetMetadata(ctx, "machine-hours", strconv.FormatFloat(float64(count)*hours, 'f', 2, 64))
		}
		if price > 0 {
			step.SetMetadata(ctx, "machine-cost-usd", strconv.FormatFloat(price*hours, 'f', 2, 64))
		}
	}
}

// noteUpgrade puts the Kubernetes of the cluster's spec in the metadata, if a script has changed that since the last call.
func (d *deletion) noteUpgrade(ctx context.Context) {
	spec := d.cluster.Spec()
	recorded := d.s.Record().Kubernetes.Version
	build, isExact := release.KubernetesInSpec(spec.Kubernetes)
	if d.s.Standing == run.OwnRun && isExact && recorded != "" && !release.SameVersion(build.Version, recorded) {
		build.Source = "the cluster's spec"
		release.Announce(ctx, "upgrade-kubernetes", build)
	}
}
