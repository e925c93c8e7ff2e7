package deployer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// Upgrade takes a running cluster to another kops, another Kubernetes, or both.
var Upgrade = Verb{
	Name:   "Upgrade",
	Wanted: func(p *plan.Plan) bool { return p.Upgrade.Wanted },
	Run:    func(ctx context.Context, s *run.State) error { return newUpgrade(s).run(ctx) },
	Steps:  func(s *run.State) []step.Step { return newUpgrade(s).changeSteps() },
}

type upgrade struct {
	*versions
	// config and client come from the kubeconfig as it was before the upgrade.
	config *rest.Config
	client kubernetes.Interface
	// outdated are the nodes that must be gone after the roll, whatever version they report.
	outdated map[types.UID]bool
	// begun is what the record says of the upgrade while it changes the cluster.
	begun record.Upgrade
	// hasKarpenter is set if Karpenter, and not kops, replaces some of the machines.
	hasKarpenter bool
}

func newUpgrade(s *run.State) *upgrade {
	return &upgrade{versions: newVersions(s)}
}

func (u *upgrade) run(ctx context.Context) error {
	if err := kubeconfig.CheckSelected(u.s); err != nil {
		return err
	}
	err := u.s.Claim.LockFile(ctx, time.Second)
	if errors.Is(err, record.ErrLocked) {
		return target.NotSelected(u.p.Name, errors.New("another call on this machine is changing it; wait for that call to end"))
	}
	if err != nil {
		return err
	}
	defer u.s.Claim.EndChange()
	if !u.p.Up {
		if err := u.s.OnCluster(ctx, checkOwner); err != nil {
			return err
		}
	}
	return WithCluster(ctx, u.s, func(ctx context.Context) error { return u.askGates(ctx, u.runSteps(ctx)) })
}

func (u *upgrade) runSteps(ctx context.Context) (err error) {
	limit := u.p.UpgradeTimeout
	timedOut := failure.Cause{Rule: failure.UpgradeTimeout, Key: limit.String()}.Errorf("reached the --upgrade-timeout of %s", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timedOut)
	defer cancel()
	u.config, err = kube.Config(u.s.Kubeconfig, u.p.Name)
	if err != nil {
		return err
	}
	u.client, err = kube.Reconnecting(u.config)
	if err != nil {
		return err
	}
	if err := step.Run(ctx, u.checkSteps()...); err != nil {
		return err
	}
	if err := u.findOutdated(ctx); err != nil {
		return err
	}
	if u.s.Monitor == nil { // Upgrade measures its outages even if the call has no other timeline.
		if err := startWatching(ctx, u.s); err != nil {
			return err
		}
		defer StopWatching(ctx, u.s)
	}
	return u.change(ctx)
}

// checkSteps change nothing. In a call with --up, Up has resolved the versions.
func (u *upgrade) checkSteps() []step.Step {
	steps := []step.Step{{Name: "read cluster", Do: u.readCluster}}
	if !u.p.Up {
		steps = append(steps, u.resolveSteps("read cluster")...)
	}
	return append(steps,
		step.Step{Name: "check cluster", Do: u.checkReadyBefore, After: []string{"read cluster"}},
		step.Step{Name: "check budgets", Do: u.checkBudgets, After: []string{"check cluster"}},
	)
}

// api returns the ways to reach the API server, for one goroutine.
func (u *upgrade) api() kube.API {
	return kube.API{Client: u.client, Detour: ready.NewDetour(u.config, u.p.Name)}
}

// change runs the steps that change the cluster, and reports their outages even if one fails. Until it ends, the
// record calls the outages incomplete, so that a kill leaves their total unknown.
func (u *upgrade) change(ctx context.Context) error {
	history := u.earlierOutages()
	u.begun = u.start()
	u.begun.Disruption = record.OutageHistory{Outages: history.Outages}

	var err error
	intervals := u.s.Monitor.DuringUpgrade(func() { err = step.Run(ctx, u.changeSteps()...) })
	addLoginForDump(ctx, u.s) // The roll has made new machines.
	outages := slices.DeleteFunc(intervals, func(i timeline.Interval) bool { return !monitor.IsOutage(i) })
	limit := u.p.Upgrade.MaxDisruption
	history.Outages = slices.Concat(history.Outages, outages)
	if err != nil {
		// The outages are an effect of the failure, and the cluster may go on changing.
		limit, history.Complete = nil, false
	}
	err = errors.Join(err, step.RunAll(ctx, step.Step{Name: "check disruption", Do: func(ctx context.Context) error {
		traceOutages(ctx, outages)
		return checkOutages(ctx, history, limit)
	}}))
	return errors.Join(err, u.recordEnd(ctx, history, err == nil))
}

// recordEnd also works after a signal or a timeout.
func (u *upgrade) recordEnd(ctx context.Context, history record.OutageHistory, passed bool) error {
	if !u.s.Record().Upgrade.Unfinished() {
		return nil // The first step never ran.
	}
	u.s.Update(func(rec *record.Record) { rec.Upgrade.Disruption, rec.Upgrade.Finished = history, passed })
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return u.save(ctx)
}

func (u *upgrade) changeSteps() []step.Step {
	return []step.Step{
		{Name: "switch versions", Do: u.switchVersions},
		u.editStep("switch versions"),
		{Name: "preview", Do: u.preview, Commands: u.previewCommands, After: []string{"edit spec"}},
		{Name: "roll cluster", Do: u.roll, Commands: u.rollCommands, After: []string{"preview"}},
		{Name: "check kubeconfig", Do: u.checkKubeconfig, After: []string{"roll cluster"}},
		{Name: "wait until ready", Do: u.waitUntilReady, Commands: u.validateCommands, After: []string{"check kubeconfig"}},
		{Name: "check for changes", Do: u.checkForChanges, Commands: u.previewCommands, After: []string{"check kubeconfig"}},
		{Name: "check versions", Do: u.checkVersions, After: []string{"wait until ready"}},
		{Name: "migrate storage", Do: u.migrateStorage, After: []string{"check versions"}, Omit: u.p.SkipStorageMigration},
	}
}

// switchVersions records the new versions before the cluster gets them. However the upgrade ends, Down then
// has the kops that knows the cluster's newest resources.
func (u *upgrade) switchVersions(ctx context.Context) error {
	s, kubernetes := u.s, u.kubernetes()
	s.Update(func(rec *record.Record) {
		rec.Upgrade, rec.Kubernetes = u.begun, kubernetes
		if rec.Kubernetes.From(rec.Tests.Marker) && rec.Tests.Version != rec.Kubernetes.Version {
			rec.Tests = rec.Kubernetes // The marker has moved since an earlier call's tests.
		}
	})
	if u.p.Upgrade.ChangesKops {
		if err := s.Kops.Switch(ctx); err != nil {
			return err
		}
	}
	return u.save(ctx)
}

func (u *upgrade) save(ctx context.Context) error {
	if err := u.s.Save(ctx); err != nil {
		return fmt.Errorf("recording the upgrade: %w", err)
	}
	return nil
}
