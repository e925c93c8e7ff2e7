package remove

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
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
