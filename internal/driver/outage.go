package driver

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

// defaultTestOutage is longer than a control-plane machine takes to be replaced.
const defaultTestOutage = 10 * time.Minute

// outageLimit returns zero if there is none. Other testers run scripts, which may roll the cluster.
func (o *options) outageLimit() time.Duration {
	if !o.outageGiven && (o.Test == ownTester || o.Test == "ginkgo") {
		return defaultTestOutage
	}
	return o.MaxTestOutage
}

// checkOutageLimit refuses a limit that could have no effect.
func (j *job) checkOutageLimit(problems *flagx.Problems) {
	switch p := j.preview.Plan; {
	case j.MaxTestOutage < 0:
		problems.Addf("--max-test-outage must be a time such as 10m, or 0 for no limit")
	case j.MaxTestOutage > 0 && p.SkipTimeline:
		problems.Addf("--max-test-outage needs the watch that --skip-timeline turns off: leave out one of them")
	case j.MaxTestOutage > 0 && !p.Readiness.Requires(ready.API):
		problems.Addf("--max-test-outage needs the api gate: take that out of --skip-gates and --warn-gates")
	}
}

// withOutageLimit returns a context that ends when the API server has been down for --max-test-outage. stop returns
// the error if that has happened.
func (e *execution) withOutageLimit(ctx context.Context) (limited context.Context, stop func() error) {
	limit, monitor := e.outageLimit(), e.state.Monitor
	if limit <= 0 || monitor == nil {
		return ctx, func() error { return nil }
	}
	limited, cancel := context.WithCancelCause(ctx)
	result := make(chan error, 1)
	go func() {
		outage, err := monitor.AwaitOutage(limited, limit)
		if err != nil {
			result <- nil
			return
		}
		cause := failure.Cause{Rule: failure.TestOutage, Key: limit.String(), Detail: outage.Reason}
		err = cause.Errorf("the tests were stopped at the --max-test-outage of %s: %s", limit, outage)
		klog.Warning(err)
		cancel(err)
		result <- err
	}()
	return limited, func() error {
		cancel(nil)
		return <-result
	}
}
