package deployer

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// dump collects the cluster's logs, if there is a cluster and it is this run's.
func (r *run) dump(ctx context.Context) error {
	if r.up && !r.claimed {
		return nil
	}
	seen, err := r.sight(ctx, sweep.Target{})
	if !seen.forKops {
		klog.V(1).Info("there is no cluster to dump")
		return err
	}
	return r.collect(ctx)
}

func (r *run) collect(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, r.DumpTimeout)
	defer cancel()
	rec := r.current()
	source := dump.Source{
		Kops: r.kops(), Kubeconfig: r.kubeconfig, Scratch: r.records.Dir(r.name),
		Nodes: kops.DumpOptions{PrivateKey: rec.SSHPrivateKey, SSHUser: rec.SSHUser, MaxNodes: r.MaxNodesToDump, NodeTimeout: r.NodeDumpTimeout},
	}
	if r.aws != nil && rec.Region != "" {
		cfg, err := r.aws.Config(ctx, rec.Region)
		if err != nil {
			return err
		}
		source.AWS = &cfg
	}
	return dump.Collect(ctx, source, r.artifacts)
}
