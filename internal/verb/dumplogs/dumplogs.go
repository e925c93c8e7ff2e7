// Package dumplogs collects the cluster's logs into the artifacts.
package dumplogs

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/lease/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/detach"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Verb is DumpClusterLogs. It runs after a failure in a call without --down, since Down dumps by itself.
var Verb = verb.Verb{
	Name: "DumpClusterLogs", Phase: verb.Dump,
	Wanted: func(p *plan.Plan) bool { return !p.SkipDump && !p.Down && (p.Up || p.Upgrade.Wanted || p.Test) },
	Run: func(ctx context.Context, s *run.State) error {
		return verb.OnCluster(ctx, s, dumpIfOwn)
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
	_, isOwn := c.Spec()
	// Reading logs changes nothing, so the name is enough for a cluster that the user had tested.
	isTested := s.Standing == run.NamedByUser && s.Kubeconfig != "" && sweep.HasSpec(c.Owned)
	if !isOwn && !isTested {
		klog.V(1).Info("there is no cluster to dump")
		return err
	}
	if err := s.Kops.FindAny(ctx); err != nil {
		return err
	}
	return Collect(ctx, s)
}

func nodeOptions(s *run.State) kops.DumpOptions {
	rec := s.Record()
	return kops.DumpOptions{Dir: "<logs>", PrivateKey: rec.SSHPrivateKey, SSHUser: rec.SSHUser, MaxNodes: s.Plan.MaxNodesToDump, NodeTimeout: s.Plan.NodeDumpTimeout}
}

// Commands are the kops command lines of Collect.
func Commands(s *run.State) []string {
	return verb.CommandLines("kops", dump.Commands(s.Kops.Client().Commands, nodeOptions(s), s.Plan.KopsNodeDump)...)
}

// Collect dumps a cluster that is in the state store. It then confirms any lease, because
// deletion may come next. If the lease is lost, that stops the running verb.
func Collect(ctx context.Context, s *run.State) error {
	p, can := s.Plan, s.Capabilities()
	source := dump.Source{
		Kops: s.Kops.Client(), Kubeconfig: p.Kubeconfig, Scratch: s.Records.Dir(p.Name), NoDNS: s.Record().NoDNS,
		Nodes: nodeOptions(s), KopsNodeDump: p.KopsNodeDump, Cloud: can.Diagnostics, Agent: can.Agent, Masked: s.Secrets.Trust,
	}
	dumping, cancel := poll.Within(ctx, p.DumpTimeout)
	defer cancel()
	err := detach.Run(dumping, stopWait, func(ctx context.Context) error { return dump.Collect(ctx, source, p.Artifacts) })

	// The dump may have used up the time of ctx.
	confirming, cancel := poll.Within(context.WithoutCancel(ctx), 2*boskos.QuickLimit)
	defer cancel()
	return errors.Join(err, s.Lease.Confirm(confirming))
}
