package remove

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	// stallCheck is how long kops may delete nothing before the sweeper looks for the reason.
	stallCheck = 10 * time.Second
	// blockedLimit lets a service take back the network interfaces of what has just been deleted.
	blockedLimit = 45 * time.Second
	// stallLimit allows for load balancers, whose network interfaces remain for several minutes and cannot be listed by tag.
	// Terraform waits as long for them.
	stallLimit, hurriedStallLimit = 10 * time.Minute, 3 * time.Minute
)

// watchForStall returns when kops is stuck. kops lists the resources only once, so a resource
// that it did not list can block it until the timeout. The sweeper can delete that resource.
//
// That listing reads every IAM role of the account, and can take many minutes. It counts only once the run is in a hurry.
func watchForStall(ctx context.Context, checker sweep.KopsChecker, target sweep.Target, output *deleteOutput, isHurried func() bool) error {
	moved := time.Now()
	var deleted int64
	for poll.Sleep(ctx, stallCheck) == nil {
		done := output.done.Load()
		mayStillList := !output.hasListed.Load() && !isHurried()
		if done != deleted || mayStillList {
			moved, deleted = time.Now(), done
			continue
		}
		limit := stallLimit
		if isHurried() {
			limit = hurriedStallLimit
		}
		blockers, err := checker.FindBlockers(ctx, target)
		switch {
		case err == nil && blockers.Going:
			moved = time.Now()
		case len(blockers.Hidden) > 0 && deleted > 0:
			return fmt.Errorf("it is stuck, and cannot see %s", blockers.Hidden[0])
		case len(blockers.InTheWay) > 0 && time.Since(moved) > blockedLimit:
			return fmt.Errorf("it is blocked by %s", blockers.InTheWay[0])
		case time.Since(moved) > limit:
			return fmt.Errorf("it has deleted nothing for %s", limit)
		}
	}
	return context.Cause(ctx)
}

// deleteOutput follows what `kops delete cluster` prints. kops lists every resource in a table, and then reports
// each attempt at a group of them, such as the instances of a subnet. Only the atomic fields may be read while it runs.
type deleteOutput struct {
	hasListed atomic.Bool
	done      atomic.Int64
	inTable   bool
	listed    int
	// refusal is the output from the last failed attempt on, if none has succeeded since. An error outranks a wait for
	// dependencies.
	refusal string
}

func (o *deleteOutput) read(lines []byte) {
	const failed, blocked = "\terror deleting resources", "\tstill has dependencies"
	const maxRefusal = 8 << 10
	for line := range bytes.Lines(lines) {
		text := strings.TrimSpace(string(line))
		switch {
		case strings.HasPrefix(text, "TYPE\t"), text == "No cloud resources to delete":
			o.hasListed.Store(true)
			o.inTable = true
		case text == "":
			o.inTable = false
		case o.inTable:
			o.listed++
		case strings.HasSuffix(text, "\tok"):
			o.done.Add(1)
			o.refusal = ""
		case strings.Contains(text, failed), strings.Contains(text, blocked) && !strings.Contains(o.refusal, failed):
			o.refusal = string(line)
		case o.refusal != "" && len(o.refusal) < maxRefusal:
			o.refusal += string(line)
		}
	}
}

// deleted returns how many resources kops has deleted. After a failure it counts each group as one.
func (o *deleteOutput) deleted(passed bool) int {
	if passed {
		return max(o.listed, int(o.done.Load()))
	}
	return int(o.done.Load())
}
