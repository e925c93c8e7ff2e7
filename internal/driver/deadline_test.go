package driver

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
)

func TestSchedule(t *testing.T) {
	const minute, never = time.Minute, -1
	for _, c := range []struct {
		prowGrace, args string
		work, grace     time.Duration
	}{
		{"", "--down", never, 15 * minute},
		{"", "--down --deadline=1h", 45 * minute, 15 * minute},
		{"", "--up --deadline=1h", 60 * minute, 15 * minute},
		{"10m", "--down", 90 * minute, 10 * minute},
		{"10m", "--up", 90 * minute, 10 * minute},
		{"10m", "--down --deadline= --grace-period=", 90 * minute, 10 * minute},
		{"10m", "--down --deadline=3h", 165 * minute, 15 * minute},
		{"10m", "--down --deadline=0", never, 15 * minute},
		{"10m", "--down --grace-period=5m", 90 * minute, 5 * minute},
		{"10m", "--down --grace-period=15m", 85 * minute, 15 * minute},
		{"10m", "--down --grace-period=2h", 90 * minute, 120 * minute},
		{"15s", "--down", 75*minute + 15*time.Second, 15 * minute},
		{"15s", "--up", 90 * minute, 15 * minute},
	} {
		var env []string
		if c.prowGrace != "" {
			env = []string{`JOB_SPEC={"decoration_config":{"timeout":"90m","grace_period":"` + c.prowGrace + `"}}`}
		}
		o, flags, err := newOptions(env)
		if err := errors.Join(err, flagx.Parse(flags, strings.Fields(c.args))); err != nil {
			t.Fatal(err)
		}
		got := o.schedule(time.Now())
		if got.cause == nil {
			got.work = never
		}
		if got.work != c.work || got.grace != c.grace {
			t.Errorf("%s, with Prow's grace period %q: %s of work and %s of grace, want %s and %s", c.args, c.prowGrace, got.work, got.grace, c.work, c.grace)
		}
	}
}

func TestLateCallSkipsTheDumpAndStillDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, late := newShutdown(t.Context(), 15*time.Minute), errors.New("late")
		defer c.beginAfter(-14*time.Minute, late)()
		if !errors.Is(context.Cause(c.work), late) {
			t.Error("the work may start")
		}
		if synctest.Wait(); c.dumping.Err() == nil {
			t.Error("the dump may start")
		}
		if time.Sleep(14 * time.Minute); c.cleanup.Err() != nil {
			t.Errorf("the deletion was stopped: %v", context.Cause(c.cleanup))
		}
	})
}
