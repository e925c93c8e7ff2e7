package driver

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// downFlags are the flags of an Up that the wrapper repeats in its own Down.
var downFlags = []string{
	"v", "rundir", "gcp-project", "sweep", "delete-timeout", "skip-test-junit-report",
	"skip-dump", "dump-timeout", "max-nodes-to-dump", "node-dump-timeout", "kops-node-dump",
}

// joinScript tells the `kops-e2e run` that wraps the call's script, if one does. It returns the call's limits, which are
// over if that run is shutting down.
func (j *job) joinScript(ctx context.Context) (limits schedule, leave func(conclusion string)) {
	limits, socket := j.schedule(time.Now()), j.env.Get(script.Variable)
	if socket == "" {
		return limits, func(string) {}
	}
	p := j.preview.Plan
	call := script.Call{
		Environ: j.fullEnv(), Cloud: p.CloudName, Cluster: j.selection.Name, Creates: j.Up, Builds: j.Build, OnlyDeletes: j.Down && !j.hasResults(),
		Artifacts: j.folder.Path, OmitTest: j.SkipJUnit, Lifetime: p.ClusterTTL, LeasePause: p.BoskosHeartbeatInterval,
	}
	call.Dir, _ = os.Getwd() // Without it, the wrapper's own will do.
	j.flags.Visit(func(f *pflag.Flag) {
		if slices.Contains(downFlags, f.Name) {
			call.DownFlags = append(call.DownFlags, "--"+f.Name+"="+f.Value.String())
		}
	})
	reply, leave, err := script.Join(ctx, socket, call)
	if err != nil {
		klog.Warningf("the call goes on by itself: %s", step.OneLine(err.Error()))
		return limits, func(string) {}
	}
	if reply.Stopped != "" {
		limits = schedule{cause: failure.Cause{Rule: failure.Aborted, Detail: reply.Stopped}.Errorf("the run was stopped: %s", reply.Stopped), work: -reply.Elapsed, grace: reply.Grace}
	}
	return limits, leave
}
