package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/ready"
)

// readiness honours an explicit count or interval as upstream means them, with upstream's default for the other.
func (p *plan) readiness() ready.Options {
	options := ready.Options{
		Limit: p.ValidationWait, Settle: p.ValidationSettle, MaxUnready: p.MaxUnreadyNodes,
		Skip: p.SkipGates.Items(), Warn: p.WarnGates.Items(),
	}
	if p.ValidationCount > 0 || p.ValidationInterval > 0 {
		options.Count, options.Interval = cmp.Or(p.ValidationCount, 10), cmp.Or(p.ValidationInterval, 10*time.Second)
	}
	return options
}

func (r *run) waitUntilReady(ctx context.Context) error {
	var cluster ready.Cluster
	// The cluster is there, so a failure to read its spec can only be a passing one.
	if err := poll.For(ctx, time.Minute, 2*time.Second, func(ctx context.Context) (err error) {
		cluster, err = r.observe(ctx)
		return err
	}); err != nil {
		return err
	}
	return ready.Wait(ctx, cluster, r.readiness())
}

func (r *run) isUp(ctx context.Context) (bool, error) {
	if err := r.findKops(ctx); err != nil {
		return false, err
	}
	ctx, cancel := poll.Within(ctx, 2*time.Minute)
	defer cancel()
	cluster, err := r.observe(ctx)
	if err == nil {
		err = ready.Check(ctx, cluster, r.readiness())
	}
	if _, waiting := errors.AsType[*ready.Waiting](err); waiting || r.isAbsent(ctx, r.current().StateStore, err) {
		return false, nil
	}
	return err == nil, err
}

// observe gathers what the gates need.
func (r *run) observe(ctx context.Context) (ready.Cluster, error) {
	client := r.kops()
	var cluster ready.Cluster
	var group errgroup.Group
	var groupsErr error
	group.Go(func() (err error) { cluster.Spec, err = client.ReadCluster(ctx); return err })
	cluster.Groups, groupsErr = client.ReadGroups(ctx)
	err := cmp.Or(group.Wait(), groupsErr)
	if err != nil {
		return cluster, err
	}
	if cluster.REST, err = kube.Config(r.kubeconfig, r.name); err != nil {
		return cluster, err
	}
	if r.aws != nil {
		cfg, err := r.aws.Config(ctx, cluster.Spec.Region())
		if cluster.AWS = &cfg; err != nil {
			return cluster, err
		}
	}
	var excuse []string
	if flag := "--max-unready-nodes"; r.MaxUnreadyNodes > 0 && client.ValidateTakes(ctx, flag) {
		excuse = []string{flag + "=" + strconv.Itoa(r.MaxUnreadyNodes)}
	}
	cluster.Validate = func(ctx context.Context) ([]kops.Failure, error) {
		// kops sets no time limit on its own requests.
		ctx, cancel := poll.Within(ctx, 5*time.Minute)
		defer cancel()
		failures, err := client.ReadFailures(ctx, excuse...)
		log := r.openLog("kops-validate.log", "kops validate cluster")
		defer log.Close()
		for _, failure := range failures {
			fmt.Fprintf(log.also(nil), "%s\t%s\t%s\n", failure.Type, failure.Name, failure.Message)
		}
		if len(failures) == 0 {
			fmt.Fprintln(log.also(nil), cmp.Or(err, errors.New("passed")))
		}
		return failures, err
	}
	return cluster, nil
}
