package deployer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const (
	// preTestWait lets an add-on's pods start.
	preTestWait = time.Minute
	// recoveryTime lets the cluster recover from what a test has just done to it, such as restart a kubelet.
	recoveryTime = 10 * time.Second
)

// BeforeTests waits briefly for the gates after --pre-test-cmd has changed the cluster. If they do not pass, it
// only warns. It fails only if ctx ends.
func BeforeTests(ctx context.Context, s *run.State) error {
	options := s.Plan.Readiness
	// The kops gate would add seconds to every job, and the other gates cover what an add-on can break.
	options.Skip = append(slices.Clone(options.Skip), ready.Kops)
	anyGate := slices.ContainsFunc(ready.Gates(), options.Requires)
	if !anyGate || !s.Plan.Up && s.Stored.Cluster == "" {
		return nil
	}
	return step.Do(ctx, "check gates", func(ctx context.Context) error {
		err := checkWithAnyKops(ctx, s, options.Once(min(preTestWait, options.Limit)))
		if err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = fmt.Errorf("the gates do not pass after --pre-test-cmd, and the tests run anyway: %w", err)
		step.SetMetadata(ctx, "pre-test-warning", step.OneLine(err.Error()))
		return step.Warn(err)
	})
}

// Recheck asks the gates again after tests have failed. It returns a step.Warn if it cannot tell.
func Recheck(ctx context.Context, s *run.State) error {
	if !s.Plan.Up && s.Stored.Cluster == "" {
		return step.Warn(errors.New("this machine has no record of the cluster, so its gates were not asked"))
	}
	err := checkWithAnyKops(ctx, s, s.Plan.Readiness.Once(recoveryTime))
	if isWaiting(err) {
		return fmt.Errorf("the cluster is not ready: %w", err)
	}
	return step.Warn(err)
}

func checkWithAnyKops(ctx context.Context, s *run.State, options ready.Options) error {
	ctx, cancel := poll.Within(ctx, passLimit)
	defer cancel()
	return s.OnCluster(ctx, func(ctx context.Context, s *run.State) error {
		if err := s.Kops.FindAny(ctx); err != nil {
			return err
		}
		return checkGates(ctx, s, options)
	})
}
