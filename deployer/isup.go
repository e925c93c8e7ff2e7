package deployer

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// isUp asks each readiness gate once. An error means that it cannot tell.
func isUp(ctx context.Context, s *run.State) (bool, error) {
	if err := s.Kops.Require(ctx); err != nil {
		return false, err
	}
	ctx, cancel := poll.Within(ctx, passLimit)
	defer cancel()
	err := checkGates(ctx, s, s.Plan.Readiness.Once(0))
	switch {
	case err == nil:
		return true, nil
	case isWaiting(err), s.Kops.IsAbsent(ctx, s.Record().StateStore, err):
		return false, nil
	}
	return false, err
}
