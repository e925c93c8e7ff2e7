package remove

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

func TestTheStallClockStartsAfterKopsTable(t *testing.T) {
	const listing = 20 * time.Minute
	for isHurried, want := range map[bool]time.Duration{false: listing + stallLimit, true: hurriedStallLimit} {
		synctest.Test(t, func(t *testing.T) {
			var output deleteOutput
			start := time.Now()
			defer time.AfterFunc(listing+time.Second, func() { output.read([]byte("TYPE\tNAME\tID\nvpc\ta\tvpc-1\n\n")) }).Stop()
			err := watchForStall(t.Context(), sweeptest.New(""), sweep.Target{}, &output, func() bool { return isHurried })
			if time.Since(start) != want+stallCheck {
				t.Errorf("hurried: %t: got %v after %s", isHurried, err, time.Since(start))
			}
		})
	}
}

func TestLastWords(t *testing.T) {
	const (
		blocked = "vpc:vpc-1\tstill has dependencies, will retry\n"
		outage  = "subnet:s\terror deleting resources, will retry: operation error EC2: DeleteSubnet, https response error StatusCode: 503, RequestID: 1, api error Unavailable: no\n"
	)
	for _, c := range []struct {
		stdout, stderr, want string
		isTransient          bool
	}{
		{want: "stopped"},
		{stdout: blocked, stderr: "I0101 noise", want: "stopped; vpc:vpc-1 still has dependencies, will retry"},
		{stdout: outage + "subnet:s\tok\n", stderr: "panic: nil map\ngoroutine 1", want: "stopped; panic: nil map"},
		{stdout: outage + blocked, isTransient: true},
		{stderr: "Error: error listing: googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded", isTransient: true},
		{stderr: "Error: error listing: googleapi: Error 503: Backend Error, backendError", isTransient: true},
		{stderr: "Error: reading s3://a/b: dial tcp 192.0.2.1:443: connect: connection refused", isTransient: true},
		{stderr: "Error: error listing: googleapi: Error 403: Required 'compute.disks.list' permission, forbidden"},
	} {
		var output deleteOutput
		output.read([]byte(c.stdout))
		got := lastWords(&proc.Error{Stderr: c.stderr, Err: errors.New("stopped")}, output.refusal)
		if c.want != "" && got != c.want || diagnose.IsTransient(got) != c.isTransient {
			t.Errorf("got %q, transient: %t", got, diagnose.IsTransient(got))
		}
	}
}
