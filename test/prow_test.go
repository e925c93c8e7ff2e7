package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// beginProwJob does what Prow's entrypoint does before it starts a job, and never sends a signal.
func (w *world) beginProwJob(timeout time.Duration) {
	w.setenv(
		fmt.Sprintf(`JOB_SPEC={"decoration_config":{"timeout":%q,"grace_period":"15m0s"}}`, timeout),
		fmt.Sprintf(`ENTRYPOINT_OPTIONS={"process_log":%q}`, w.write("process-log.txt", "")),
	)
}

func TestProwsTimeoutStopsTheWorkWithoutASignal(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		w.beginProwJob(5 * time.Second)
		w.start(unbooted("--down", "--test=exec", "--", "sleep", "30")...).expectCause("Up !Test Down", "deadline", `Prow job`)
		w.expectClean()
	})
}

func TestCallsAfterProwsTimeout(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		const timeout = 5 * time.Second
		w.beginProwJob(timeout)
		w.check(poll.Sleep(w.ctx, timeout))
		// The timeout counts from the start of the job, so even a short call has no time left.
		w.start(unbooted("--test=exec", "--", "true")...).fails().says(`Prow job`)
		w.start(unbooted("--deadline=1h", "--test=exec", "--", "true")...).passes()
		w.start(unbooted("--down")...).passes()
		w.expectClean()
	})
}
