package deployer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/roll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// checkOwner fails if the call may not change the cluster. It leaves one that does not exist to the steps that follow.
func checkOwner(ctx context.Context, s *run.State) error {
	if err := s.Kops.Require(ctx); err != nil {
		return err
	}
	c, err := find.ForCall(ctx, s)
	if askErr := c.Ask(ctx, s, "Upgrade it anyway"); askErr != nil {
		return askErr
	}
	switch {
	case c.Other != nil:
		return target.NotSelected(s.Plan.Name, fmt.Errorf("this call may not replace its machines, since %s (%s); --force with --cluster-name overrides that", c.Reason, c.Whose()))
	case c.Allows():
		return nil
	}
	return err
}

// readCluster reads the cluster's Kubernetes and its architecture.
func (u *upgrade) readCluster(ctx context.Context) error {
	s := u.s
	if terraform.HasState(s) {
		return errors.New("the cluster is managed by Terraform, which kops reconcile does not support: upgrade it with Terraform and kops rolling-update")
	}
	if err := s.Kops.Require(ctx); err != nil {
		return err
	}
	var spec kops.Cluster
	var groups []kops.Group
	client, store := s.Kops.Client(), s.Record().StateStore
	err := poll.For(ctx, time.Minute, 2*time.Second, func(ctx context.Context) (err error) {
		spec, err = client.ReadCluster(ctx)
		if s.Kops.IsAbsent(ctx, store, err) {
			return poll.Permanent(target.NotSelected(u.p.Name, fmt.Errorf("it is not in %s; check --cluster-name, and set KOPS_STATE_STORE if this machine has no record of it", store)))
		}
		if err == nil {
			groups, err = client.ReadGroups(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	if s.Record().RunInfo.Run == "" && u.p.Upgrade.ChangesKops {
		klog.Warningf("this machine has no record of %s, so later calls must name the new kops themselves", u.p.Name)
	}
	var names []string
	for _, group := range groups {
		names = append(names, group.Spec.Image, group.Spec.MachineType)
		u.hasKarpenter = u.hasKarpenter || group.Spec.Manager == "Karpenter"
	}
	u.arch = kops.ArchOf(names...)
	inSpec, ok := release.KubernetesInSpec(spec.Spec.KubernetesVersion)
	if !ok {
		return fmt.Errorf("the spec's kubernetesVersion, %q, does not end in a version", spec.Spec.KubernetesVersion)
	}
	u.inSpec = inSpec
	return nil
}

// checkReadyBefore keeps the upgrade from being blamed for a cluster that was broken already. It needs no settle
// time. An unfinished upgrade may have left the cluster unready, and kops decides whether it can go on.
func (u *upgrade) checkReadyBefore(ctx context.Context) error {
	if rec := u.s.Record(); rec.Upgrade.Unfinished() {
		klog.Infof("resuming the upgrade from kops %s and Kubernetes %s", rec.Upgrade.FromKops, rec.Upgrade.FromKubernetes)
		return step.Warn(checkGates(ctx, u.s, u.p.Readiness.Once(0)))
	}
	options := u.p.Readiness
	options.Settle, options.Count = 0, 0
	if err := checkGates(ctx, u.s, options); err != nil {
		return fmt.Errorf("before the upgrade, %w", err)
	}
	return nil
}

// findOutdated notes the nodes that the new kops must replace. An unfinished upgrade goes on without them, since
// its API server may still be starting.
func (u *upgrade) findOutdated(ctx context.Context) error {
	if !u.changesNodeup() {
		return nil
	}
	err := poll.For(ctx, time.Minute, time.Second, func(ctx context.Context) (err error) {
		u.outdated, err = roll.NodeUIDs(ctx, u.client)
		return err
	})
	if u.s.Record().Upgrade.Unfinished() {
		return context.Cause(ctx)
	}
	return err
}

func (u *upgrade) checkBudgets(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, 30*time.Second)
	defer cancel()
	budgets, err := roll.ExhaustedBudgets(ctx, u.client)
	if len(budgets) > 0 {
		err = fmt.Errorf("these PodDisruptionBudgets allow no disruption, and may block a drain: %s", strings.Join(budgets, ", "))
	}
	return step.Warn(err)
}
