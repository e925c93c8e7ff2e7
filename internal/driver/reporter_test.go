package driver

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func TestHungReportIsLeftBehindAndCatchesUp(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		trace := &step.Trace{}
		r := newReporter(trace, func() *report.Report {
			time.Sleep(time.Hour)
			return report.Open(dir, nil, record.Key{}, false)
		})
		waiting, cancel := poll.Within(t.Context(), briefWait)
		defer cancel()
		if err := r.write(waiting); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		_, down := step.Begin(step.WithTrace(t.Context(), trace), "Down")
		down.End(step.Failed, "Error: it broke")
		r.writeLater(waiting)
		if conclusion := r.conclusion(waiting); conclusion != "" {
			t.Errorf("before any write, the verdict is %q", conclusion)
		}
		if r.conclusion(t.Context()) == "" {
			t.Error("the write that was left behind has not happened")
		}
	})
}
