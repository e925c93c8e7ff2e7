package deployer

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// DumpClusterLogs collects the cluster's logs into the artifacts. It runs after a failure in a call without --down, since Down dumps by itself.
var DumpClusterLogs = Verb{
	Name: "DumpClusterLogs", Phase: Dump,
	Wanted: func(p *plan.Plan) bool { return !p.SkipDump && !p.Down && (p.Up || p.Upgrade.Wanted || p.Test) },
	Run: func(ctx context.Context, s *run.State) error {
		return s.OnCluster(ctx, dumpIfOwn)
	},
}

// stopWait lets the collectors save what they have. One that takes longer is left running.
const stopWait = 10 * time.Second

// dumpIfOwn does nothing if there is no cluster, or it is not this run's. kubetest2's own driver does not ask Wanted.
func dumpIfOwn(ctx context.Context, s *run.State) error {
	if s.Plan.SkipDump || s.Standing == run.CreatedNothing || s.Standing == run.JobDefault {
		return nil
	}
	c, err := find.ForCall(ctx, s)
	// Reading logs changes nothing, so the name is enough for a cluster that the user had tested.
	isTested := s.Standing == run.NamedByUser && s.Kubeconfig != "" && sweep.HasSpec(c.Owned)
	if !mayDump(s, c) && !isTested {
		klog.V(1).Info("there is no cluster to dump")
		return err
	}
	if err := s.Kops.FindAny(ctx); err != nil {
		return err
	}
	return errors.Join(collectLogs(ctx, s.Plan, dumpSource(s)), confirmLease(ctx, s))
}

// ExportLogs dumps the run's own cluster to dir, for a person. The run must have its kops.
func ExportLogs(ctx context.Context, s *run.State, dir string) error {
	addLoginForDump(ctx, s)
	p := *s.Plan
	p.Artifacts = dir
	return collectLogs(ctx, &p, dumpSource(s))
}

// mayDump reports whether the state store has a spec that the call may delete, or that its own run wrote. Reading logs
// harms nobody, so the rest of the listing may have failed.
func mayDump(s *run.State, c find.Cluster) bool {
	spec := c.Spec()
	isOwn := s.Standing == run.OwnRun && spec.HasSpec && owner.Run(spec.Tags) == s.Record().RunInfo.Run
	return c.KopsMayDelete() || (isOwn && c.Other == nil)
}

func nodeOptions(s *run.State) kops.DumpOptions {
	rec := s.Record()
	return kops.DumpOptions{Dir: "<logs>", PrivateKey: rec.SSHPrivateKey, SSHUser: rec.SSHUser, MaxNodes: s.Plan.MaxNodesToDump, NodeTimeout: s.Plan.NodeDumpTimeout}
}

// dumpCommands are the kops command lines of collectLogs.
func dumpCommands(s *run.State) []string {
	return shell.Commands("kops", dump.Commands(s.Kops.Client().Commands, nodeOptions(s), s.Plan.KopsNodeDump)...)
}

func dumpSource(s *run.State) dump.Source {
	p, can := s.Plan, s.Capabilities()
	return dump.Source{
		Kops: s.Kops.Client(), Kubeconfig: p.Kubeconfig, Scratch: s.Records.Dir(p.Name), NoDNS: s.Record().NoDNS,
		Nodes: nodeOptions(s), KopsNodeDump: p.KopsNodeDump, LocalUser: p.Environ.Get("USER", "LOGNAME"), Masked: s.Artifacts.Trust,
		Cloud: can.Diagnostics, Agent: can.Agent, SendKey: can.SendKey,
	}
}

// collectLogs dumps a cluster that is in the state store.
func collectLogs(ctx context.Context, p *plan.Plan, source dump.Source) error {
	ctx, cancel := poll.Within(ctx, p.DumpTimeout)
	defer cancel()
	return poll.Detach(ctx, stopWait, func(ctx context.Context) error { return dump.Collect(ctx, source, p.Artifacts) })
}

// confirmLease follows a dump, which may have used up the time of ctx, because deletion may come next. If the lease is
// lost, that stops the running verb.
func confirmLease(ctx context.Context, s *run.State) error {
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), 2*boskos.QuickLimit)
	defer cancel()
	return s.Lease.Confirm(ctx)
}
