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

// shutDuring is a check that waits between each pair of seconds.
func shutDuring(start time.Time, seconds ...float64) func(context.Context) error {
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
		"the settle time":       {Options{Settle: settle}, []float64{0, 10}, nil, "25s <nil>"},
		"a relapse restarts it": {Options{Settle: settle}, []float64{0, 10, 20, 21}, nil, "36s <nil>"},
		"kops has the last say": {Options{Settle: settle}, nil, []float64{14, 20}, "36s <nil>"},
		"one pass":              {Options{Settle: settle, Count: 1}, []float64{0, 10}, nil, "10s <nil>"},
		"a count":               {Options{Count: 3, Interval: 10 * time.Second}, nil, []float64{5, 11}, "32s <nil>"},
		"a warning":             {Options{Warn: []string{Nodes}}, []float64{0, 99}, nil, "0s <nil>"},
		"never":                 {Options{}, []float64{0, 99}, nil, "1m0s the cluster is not ready: gave up after 1m0s nodes: waiting for it because it is early"},
		"flapping":              {Options{Settle: 40 * time.Second}, []float64{30, 31}, nil, "1m0s the cluster is not ready: gave up after 1m0s the gates did not stay open for long enough; they shut again 1 times"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c.options.Limit = time.Minute
			nodes := gate{name: Nodes, check: shutDuring(start, c.nodes...), whileShut: time.Second, whileOpen: time.Second}
			err := wait(step.WithJournal(t.Context(), &step.Journal{}), []gate{nodes}, gate{name: Kops, check: shutDuring(start, c.kops...)}, c.options)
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
		err := wait(step.WithJournal(t.Context(), &step.Journal{}), nil, kops, Options{Limit: time.Minute, Settle: 15 * time.Second})
		if took := time.Since(start); err != nil || passes != 2 || took != 15*time.Second {
			t.Errorf("%d passes in %s, %v", passes, took, err)
		}
	})
}

func TestExcusesAreSharedBetweenGates(t *testing.T) {
	e := &excuses{limit: 1}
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
