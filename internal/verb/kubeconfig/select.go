// Package kubeconfig points the tester, and the commands before and after it, at the run's cluster.
package kubeconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// WithCluster runs a command with the cluster selected. It refuses if the run lacks its cluster, its
// lease or the kops that the flags name, and stops the command if the lease is lost.
func WithCluster(ctx context.Context, s *run.State, command func(context.Context) error) error {
	return verb.OnCluster(ctx, s, func(ctx context.Context, s *run.State) error {
		if s.Kops.NamedErr != nil {
			return s.Kops.NamedErr
		}
		if err := selectCluster(ctx, s); err != nil {
			return err
		}
		err := command(ctx)
		return errors.Join(checkNotSwitched(s), err)
	})
}

// RecordServerVersion records the version that the tests will run against. Call it inside WithCluster.
func RecordServerVersion(ctx context.Context, s *run.State) {
	if s.Record().Upgrade.Unfinished() {
		const warning = "the cluster's last upgrade did not finish, so some machines may have the old versions; run the upgrade again to resume it"
		klog.Warning(warning)
		step.SetMetadata(ctx, "upgrade-warning", warning)
	}
	cluster, err := target.Open(os.Environ())
	if err != nil {
		klog.V(1).Infof("the API server's version is unknown: %v", err)
		return
	}
	asked := cluster.Record.Kubernetes.Version
	if s.Record().Upgrade.Begun() {
		asked = s.Record().Kubernetes.Version
	} else if !s.Plan.Up && release.IsVersion(s.Resolved.KubernetesSpec) {
		asked = s.Resolved.KubernetesSpec
	}
	cluster.NoteVersion(ctx, asked)
}

// KnowsCluster reports whether the flags or a record say which cluster the call means.
func KnowsCluster(s *run.State) bool {
	return s.Plan.Up || s.Plan.Named || s.ClusterRecord.Cluster != "" || s.RunRecord.Cluster != ""
}

func selectCluster(ctx context.Context, s *run.State) error {
	switch {
	case s.Selected != nil:
	case KnowsCluster(s):
		path, err := prepare(ctx, s)
		if err != nil {
			return target.NotSelected(s.Plan.Name, err)
		}
		s.Selected = environ.Env{"KUBECONFIG=" + path}
	default:
		s.Selected = selectCurrentContext(ctx, s)
	}
	return run.Setenv(s.Selected)
}

// selectCurrentContext never fails, since a command may need no cluster.
func selectCurrentContext(ctx context.Context, s *run.State) environ.Env {
	paths := s.Plan.Environ.Kubeconfigs()
	path := strings.Join(paths, ":")
	env := environ.Env{"KUBECONFIG=" + path}
	file, err := kube.Load(paths...)
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		klog.Warningf("the call names no cluster, this machine has no record for it, and %s has no current context", path)
		return append(env, "CLUSTER_NAME=")
	}
	current := file.CurrentContext
	klog.Infof("the call names no cluster and this machine has no record for it, so it uses the current context of %s: %s", path, current)
	step.SetMetadata(ctx, "cluster-name", current)
	rec := s.Records.Load(cmp.Or(file.Contexts[current].Cluster, current))
	if rec.StateStore != "" && s.Plan.Environ.Get("KOPS_STATE_STORE") == "" {
		env = append(env, "KOPS_STATE_STORE="+rec.StateStore)
	}
	return append(env, "CLUSTER_NAME="+cmp.Or(rec.Cluster, current))
}

// checkStillOwn fails if the cluster of this name is known to be another run's.
func checkStillOwn(s *run.State) error {
	if s.Plan.Up || s.Plan.Key == (record.Key{}) {
		return nil
	}
	if s.CreatedNothing() {
		return errors.New("this run's Up found the name in use, so the cluster is another's")
	}
	if holder := s.Records.Load(s.Plan.Name).RunInfo.Run; s.OwnRun() != "" && holder != "" && holder != s.OwnRun() {
		return fmt.Errorf("the run %s has replaced this run's cluster with its own", holder)
	}
	return nil
}

// checkNotSwitched fails if another run's Up has changed the current context of the file that a command was using.
func checkNotSwitched(s *run.State) error {
	p := s.Plan
	if !KnowsCluster(s) || s.Selected.Get("KUBECONFIG") != p.Kubeconfig {
		return nil
	}
	file, err := kube.Load(p.Kubeconfig)
	if err != nil || file.CurrentContext == p.Name || s.Records.Load(file.CurrentContext).Cluster == "" {
		return nil //nolint:nilerr // A command may change the file in any other way.
	}
	return target.NotSelected(p.Name, fmt.Errorf("another run switched %s to %s while the command ran; give each run its own KUBECONFIG", p.Kubeconfig, file.CurrentContext))
}
