package deployer

import (
	"context"
	"os"
	"slices"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// readBoots is a ready.BootReader. It keeps no logs, since the dump fetches those of a cluster that fails.
func (u *up) readBoots(ctx context.Context, ids []string, hasAPI bool) map[string]ready.BootFailure {
	dir, err := os.MkdirTemp(u.s.File(""), "boot-")
	if err != nil {
		klog.Warningf("the logs of the overdue machines were not read: %v", err)
		return nil
	}
	defer os.RemoveAll(dir)
	addLoginForDump(ctx, u.s)
	source := dumpSource(u.s)
	source.Masked = nil
	source.AvoidsName = !hasAPI
	machines, err := dump.CollectMachines(ctx, source, dir, len(ids), func(m dump.Machine) bool { return slices.Contains(ids, m.ID) })
	if err != nil && ctx.Err() == nil {
		klog.V(1).Infof("reading the logs of the overdue machines: %s", step.OneLine(err.Error()))
	}
	failures := map[string]ready.BootFailure{}
	for _, m := range machines {
		found, permanent := diagnose.Boot(ctx, os.DirFS(dir), m.Dir, m.Rank == dump.ControlPlane)
		if found != nil {
			failures[m.ID] = ready.BootFailure{Rule: found.Rule, Summary: found.Summary, Permanent: permanent}
		}
	}
	return failures
}
