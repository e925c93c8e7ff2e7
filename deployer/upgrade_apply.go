package deployer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/roll"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// commands are those of the kops that upgrades the cluster, even before the run has switched to it.
func (u *upgrade) commands() kops.Commands {
	return kops.Commands{Cluster: u.p.Name, Version: newKopsVersion(u.s)}
}

func (u *upgrade) editStep(after string) step.Step {
	args := u.commands().SetKubernetes(u.s.Target.KubernetesForKops)
	return step.Step{
		Name: "edit spec", After: []string{after}, Omit: u.p.UpgradeKubernetesVersion == "",
		Do:       func(ctx context.Context) error { return u.s.Kops.Run(ctx, args) },
		Commands: func() []string { return shell.Commands("kops", args) },
	}
}

func (u *upgrade) previewCommands() []string {
	return shell.Commands("kops", u.commands().PreviewUpgrade())
}

func (u *upgrade) preview(ctx context.Context) error {
	return u.s.Kops.RunAndShow(ctx, u.commands().PreviewUpgrade())
}

func (u *upgrade) rollArgs() [][]string { return u.commands().Upgrade(u.p.Upgrade.RollingUpdateFlags) }

func (u *upgrade) rollCommands() []string { return shell.Commands("kops", u.rollArgs()...) }

// ignoredDrain is what kops prints before it terminates a machine that it could not drain. The second group is
// empty if the drain failed before its evictions.
var ignoredDrain = regexp.MustCompile(`Ignoring error draining node "([^"]+)": (error draining node)?.*`)

// roll applies the spec and replaces the machines.
func (u *upgrade) roll(ctx context.Context) error {
	watcher := roll.NewWatcher(u.api(), u.kubernetes().Version, u.outdated)
	watching, stopWatching := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { watcher.Run(watching) })

	var ignored []error
	// kops reconcile goes on after a failed drain. That would hide a pod that was stopped against its budget.
	checkDrain := func(lines []byte) error {
		for _, m := range ignoredDrain.FindAllStringSubmatch(string(lines), -1) {
			if m[2] != "" && watcher.IsBlocked(m[1]) && !u.p.Upgrade.RollingUpdateFlags.Has("fail-on-drain-error") {
				return errors.New("kops gave up on a drain")
			}
			ignored = append(ignored, errors.New(m[0]))
		}
		return nil
	}
	var err error
	for _, args := range u.rollArgs() {
		err = u.s.Kops.RunUntil(ctx, args, checkDrain)
		if err != nil {
			break
		}
	}
	stopWatching()
	wg.Wait()
	if err != nil {
		return u.explain(ctx, watcher, err)
	}
	return step.Warn(errors.Join(ignored...))
}

// explain adds to the error of a roll what the roll was waiting for.
func (u *upgrade) explain(ctx context.Context, watcher *roll.Watcher, err error) error {
	stalled := watcher.Stalled()
	if ctx.Err() != nil {
		// kops was stopped. Its last lines, and the cluster's state, show a problem only if the roll had stalled.
		stopped := fmt.Errorf("%w: %s; no progress for %s", context.Cause(ctx), watcher, step.Round(stalled))
		if stalled < min(10*time.Minute, u.p.UpgradeTimeout/10) {
			return stopped
		}
		err = errors.Join(stopped, err)
	}
	if known := errors.Join(watcher.BlockedDrain(), watcher.MissingControlPlane(), watcher.StaleResolver()); known != nil {
		return errors.Join(known, err)
	}
	return unexplainedRoll{err}
}

// An unexplainedRoll is a failed roll whose cause the gates may know.
type unexplainedRoll struct{ error }

func (e unexplainedRoll) Unwrap() error { return e.error }

// askGates adds the first gate that fails to the error of an unexplained roll. ctx must outlast --upgrade-timeout.
func (u *upgrade) askGates(ctx context.Context, err error) error {
	if _, unexplained := errors.AsType[unexplainedRoll](err); !unexplained || ctx.Err() != nil {
		return err
	}
	if unready := checkGates(ctx, u.s, u.p.Readiness.Once(0)); unready != nil && ctx.Err() == nil {
		return errors.Join(err, fmt.Errorf("after the roll, the cluster is not ready: %w", unready))
	}
	return err
}
