// Package kubeconfig points the tester, and the commands before and after it, at the run's cluster.
package kubeconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// WithCluster runs a command with the cluster selected. It refuses if the run lacks its cluster, its
// lease or the kops that the flags name, and stops the command if the lease is lost.
func WithCluster(ctx context.Context, s *run.State, command func(context.Context) error) error {
	return s.OnCluster(ctx, func(ctx context.Context, s *run.State) error {
		if s.Kops.NamedErr != nil {
			return s.Kops.NamedErr
		}
		if err := selectCluster(ctx, s); err != nil {
			return err
		}
		err := command(ctx)
		if ctx.Err() != nil {
			return err
		}
		return errors.Join(find.CheckNotLost(ctx, s, err != nil), checkNotSwitched(s), err)
	})
}

// Verify fails unless the cluster is what the job named. Call it at the end of Up, or inside WithCluster.
func Verify(ctx context.Context, s *run.State) error {
	cluster, err := target.Open(s.Environ())
	if err != nil {
		return err
	}
	cluster.KopsEnv = s.Kops.Client().Env
	expected := target.Expectation{MayBeDown: !s.Plan.Readiness.Requires(ready.API)}
	if !release.IsAlias(s.Resolved.KubernetesSpec) {
		expected.Version = s.Resolved.KubernetesSpec
	}
	return cluster.Verify(ctx, expected)
}

func selectCluster(ctx context.Context, s *run.State) error {
	if s.Kubeconfig != "" {
		return nil
	}
	if err := CheckSelected(s); err != nil {
		return err
	}
	if err := find.Use(ctx, s); err != nil {
		return err
	}
	path, err := prepare(ctx, s)
	if err != nil {
		return target.NotSelected(s.Plan.Name, err)
	}
	s.Kubeconfig = path
	return nil
}

// CheckSelected fails unless the user or the run's own Up has chosen a cluster that the call can use.
func CheckSelected(s *run.State) error {
	p := s.Plan
	var reason string
	switch {
	case p.Up:
		return nil
	case s.UpUnfinished && p.Key.InJob():
		reason = "this job's Up has not passed, so any cluster of that name is not the one that it asked for"
	case s.UpUnfinished && !p.Force:
		reason = "your last Up of that name has not passed; to use whatever cluster has the name, give --force with --cluster-name"
	case s.Standing == run.JobDefault:
		reason = "the call has no --up and no --cluster-name, and this machine has no record of its run" + currentContextHint(s)
	case s.Stored.Deleted:
		reason = "this run's cluster has been deleted or replaced"
	default:
		return nil
	}
	return target.NotSelected(p.Name, errors.New(reason))
}

func currentContextHint(s *run.State) string {
	file, err := kube.Load(s.Plan.Environ.Kubeconfigs()...)
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return ""
	}
	name := cmp.Or(file.Contexts[file.CurrentContext].Cluster, file.CurrentContext)
	if !plan.IsValidName(name) {
		return "; the tester run by itself uses the current context, " + file.CurrentContext
	}
	return "; if you mean the current context, add --cluster-name=" + name
}

// checkNotSwitched fails if another run's Up has changed the current context of the file that a command was using.
func checkNotSwitched(s *run.State) error {
	p := s.Plan
	if s.Kubeconfig != p.Kubeconfig {
		return nil
	}
	file, err := kube.Load(p.Kubeconfig)
	if err != nil || file.CurrentContext == p.Name || s.Records.Load(file.CurrentContext).Cluster == "" {
		return nil //nolint:nilerr // A command may change the file in any other way.
	}
	return target.NotSelected(p.Name, fmt.Errorf("another run switched %s to %s while the command ran; give each run its own KUBECONFIG", p.Kubeconfig, file.CurrentContext))
}
