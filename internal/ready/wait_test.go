package ready

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// failingDuring returns a check that fails during the given intervals. Each is a pair of seconds since start.
func failingDuring(start time.Time, seconds ...float64) func(context.Context) error {
	return func(context.Context) error {
		for i := 0; i < len(seconds); i += 2 {
			if now := time.Since(start).Seconds(); now >= seconds[i] && now < seconds[i+1] {
				return waiting("it", "it is early")
			}
		}
		return nil
	}
}

func TestWait(t *testing.T) {
	const settle = 15 * time.Second
	for name, c := range map[string]struct {
		options     Options
		nodes, kops []float64
		want        string
	}{
		"the settle time":          {Options{Settle: settle}, []float64{0, 10}, nil, "25s <nil>"},
		"a regression restarts it": {Options{Settle: settle}, []float64{0, 10, 20, 21}, nil, "36s <nil>"},
		"kops must pass too":       {Options{Settle: settle}, nil, []float64{14, 20}, "36s <nil>"},
		"one pass":                 {Options{Settle: settle, Count: 1}, []float64{0, 10}, nil, "10s <nil>"},
		"a count":                  {Options{Count: 3, Interval: 10 * time.Second}, nil, []float64{5, 11}, "32s <nil>"},
		"a blip between passes":    {Options{Count: 3, Interval: 20 * time.Second}, []float64{5, 6, 19, 22}, nil, "42s <nil>"},
		"a regression that lasts":  {Options{Count: 2, Interval: 10 * time.Second}, []float64{5, 30}, nil, "40s <nil>"},
		"a warning":                {Options{Warn: []string{Nodes}}, []float64{0, 99}, nil, "0s <nil>"},
		"never":                    {Options{}, []float64{0, 99}, nil, "1m0s the cluster is not ready: gave up after 1m0s nodes: waiting for it because it is early"},
		"flapping":                 {Options{Settle: 40 * time.Second}, []float64{30, 31}, nil, "1m0s the cluster is not ready: gave up after 1m0s the gates did not keep passing for long enough; they failed again 1 times"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c.options.Limit = time.Minute
			nodes := gate{name: Nodes, check: failingDuring(start, c.nodes...), whileFailing: time.Second, whilePassing: time.Second}
			_, err := wait(step.WithTrace(t.Context(), &step.Trace{}), []gate{nodes}, gate{name: Kops, check: failingDuring(start, c.kops...)}, c.options)
			if got := strings.Join(strings.Fields(fmt.Sprint(time.Since(start), " ", err)), " "); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestAQuickClosingPassIsTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, passes := time.Now(), 0
		kops := gate{name: Kops, check: func(context.Context) error {
			passes++
			time.Sleep(4*time.Second - time.Duration(passes)*100*time.Millisecond)
			return nil
		}}
		_, err := wait(step.WithTrace(t.Context(), &step.Trace{}), nil, kops, Options{Limit: time.Minute, Settle: 15 * time.Second})
		if took := time.Since(start); err != nil || passes != 2 || took != 15*time.Second {
			t.Errorf("%d passes in %s, %v", passes, took, err)
		}
	})
}

func TestARolloutThatIsNotCriticalOnlyWarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, trace := time.Now(), &step.Trace{}
		w := &workloads{checker: &checker{optionalWait: optionalWait}}
		check := func(context.Context) error {
			var critical []problem
			if time.Since(start) < time.Minute {
				critical = []problem{{text: "Deployment coredns"}}
			}
			return w.answer(critical, []problem{{text: "Deployment hubble-relay"}})
		}
		gates := []gate{{name: Workloads, check: check, whileFailing: time.Second, whilePassing: time.Second}}
		_, err := wait(step.WithTrace(t.Context(), trace), gates, gate{name: Kops}, Options{Limit: time.Hour})
		if span := trace.Spans()[0]; err != nil || time.Since(start) != time.Minute+optionalWait || span.Result != step.Warned || !strings.Contains(span.Detail, "hubble-relay") {
			t.Errorf("%v after %s: %+v", err, time.Since(start), span)
		}
	})
}

func TestUnreadyBudgetIsSharedBetweenGates(t *testing.T) {
	e := &unreadyBudget{limit: 1}
	for _, c := range []struct {
		gate    string
		workers []string
		left    int
	}{
		{Nodes, []string{"a"}, 0}, {Workloads, []string{"a", "a", ""}, 1}, {Kubelets, []string{"b"}, 1},
		{Kubelets, nil, 0}, {Kops, []string{"c"}, 1}, {Nodes, []string{"a"}, 0},
	} {
		var problems []problem
		for _, worker := range c.workers {
			problems = append(problems, problem{worker: worker})
		}
		if left := e.apply(c.gate, problems); len(left) != c.left {
			t.Errorf("%s with %q: %d problems are left, want %d", c.gate, c.workers, len(left), c.left)
		}
	}
}

func TestProbesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := make([]string, 5000)
		for i := range keys {
			keys[i] = fmt.Sprint(i)
		}
		var p probes
		made := make(chan string, 2*len(keys))
		for range 100 {
			p.run(keys, func(key string) error { made <- key; return nil })
			time.Sleep(fromMemory)
		}
		if p.unasked(keys) > 0 || len(made) <= len(keys) || len(made) > len(keys)+7*rechecksARound {
			t.Errorf("%d probes in 20 seconds", len(made))
		}
	})
}
