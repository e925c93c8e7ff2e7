package ready

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// These are shares of Options.Limit: 2 minutes and 30 seconds by default. Reading is harmless, so it begins while a healthy
// machine may still be booting.
const overdueShare, rereadShare = 10, 40

// A machine's logs take several commands, so only a few are read at once, or as many as it takes to exceed MaxUnready.
const leastRead, mostRead = 3, 20

// A BootFailure is what a machine's logs end with.
type BootFailure struct {
	Rule, Summary string
	// Permanent is set if no retry of the machine's own can clear it.
	Permanent bool
}

// A BootReader reads the logs of machines. It leaves out those that show no failure, or cannot be read. Unless hasAPI
// is set, it must not resolve the API server's name, since the resolver would keep the answer that there is no record.
type BootReader func(ctx context.Context, ids []string, hasAPI bool) map[string]BootFailure

// bootWatch follows the machines that are overdue. A failure counts once two readings in a row have shown it.
type bootWatch struct {
	options Options
	last    map[string]BootFailure
	shown   map[string]bool
}

// watchBoots returns when ctx ends, or with an error when a machine that the cluster needs can never join.
func (c *checker) watchBoots(ctx context.Context, gates *gateStatus, options Options) error {
	w := bootWatch{options: options, shown: map[string]bool{}}
	overdue, reread := options.Limit/overdueShare, options.Limit/rereadShare
	pause := overdue
	for readings := 1; ; readings++ {
		if err := poll.Sleep(ctx, pause); err != nil {
			return err
		}
		hasAPI, _, _ := gates.state([]string{API})
		missing := c.missingMachines(ctx, hasAPI)
		missing = missing[:min(len(missing), max(leastRead, options.MaxUnready+1), mostRead)]
		if err := w.judge(missing, w.read(ctx, missing, hasAPI)); err != nil {
			return err
		}
		pause = min(time.Duration(readings)*reread, overdue)
		if w.suspectsPermanent() {
			pause = reread
		}
	}
}

// missingMachines returns those that have not joined, the control plane first. Workers cannot join before the API server is up.
func (c *checker) missingMachines(ctx context.Context, hasAPI bool) []machine {
	c.mu.Lock()
	machines := slices.Clone(c.machines)
	c.mu.Unlock()
	var joined map[string]bool
	if hasAPI {
		v, err := c.current(ctx)
		if err != nil {
			return nil
		}
		joined = machinesOf(all(v.nodes))
	}
	var controlPlane, workers []machine
	for _, m := range machines {
		switch {
		case joined[m.id]:
		case !m.worker:
			controlPlane = append(controlPlane, m)
		case hasAPI:
			workers = append(workers, m)
		}
	}
	return append(controlPlane, workers...)
}

func (w *bootWatch) read(ctx context.Context, machines []machine, hasAPI bool) map[string]BootFailure {
	var ids []string
	for _, m := range machines {
		ids = append(ids, m.id)
	}
	if len(ids) == 0 {
		return nil
	}
	return w.options.ReadBoots(ctx, ids, hasAPI)
}

func (w *bootWatch) suspectsPermanent() bool {
	for _, failed := range w.last {
		if failed.Permanent {
			return true
		}
	}
	return false
}

// judge takes one reading. It logs each failure that persists, once.
func (w *bootWatch) judge(machines []machine, reading map[string]BootFailure) error {
	last := w.last
	w.last = reading
	var causes []failure.Cause
	needed := false
	for _, m := range machines {
		failed, hasFailed := reading[m.id]
		if !hasFailed || failed.Rule != last[m.id].Rule {
			continue
		}
		if !w.shown[m.id+failed.Rule] {
			w.shown[m.id+failed.Rule] = true
			klog.Infof("instance %s of group %s is overdue, and its logs show this likely cause: %s", m.id, m.group, failed.Summary)
		}
		if failed.Permanent && last[m.id].Permanent {
			needed = needed || !m.worker
			causes = append(causes, failure.Cause{Rule: failure.NodeNotJoined, Subject: m.id})
		}
	}
	if !w.options.Requires(Nodes) || !needed && len(causes) <= w.options.MaxUnready {
		return nil
	}
	// The diagnosis reads the reason from the dump. Here it would take it for an error of the job's own.
	return failure.Wrap(fmt.Errorf("instance %s can never join, for the likely cause above", causes[0].Subject), causes...)
}
