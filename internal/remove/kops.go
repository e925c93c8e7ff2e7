package remove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// deletePause is how often kops retries what is blocked, unless the cloud has its own. Each round is only a few calls.
const deletePause = 2 * time.Second

// kopsRetryPauses are for a kops that has failed because the cloud was throttling or down. Together they are as long as
// kops' own retries of its listing under upstream's deployer.
var kopsRetryPauses = []time.Duration{10 * time.Second, time.Minute, 2 * time.Minute}

// kopsArgs are the arguments of `kops delete cluster`.
func kopsArgs(s *run.State) []string {
	return s.Kops.Client().Delete(cmp.Or(s.Plan.Traits.DeletePause, deletePause), s.Plan.DeleteTimeout)
}

// deleteWithKops runs kops, and runs it again if the cloud explains its failure. If the sweeper can finish the work,
// it only warns of a failure, and leaves that to Result.ToolFailures.
func (r *removal) deleteWithKops(ctx context.Context) error {
	if r.sweeperCanFinish() {
		var cancel context.CancelFunc
		ctx, cancel = withinHalf(ctx)
		defer cancel()
	}
	err := r.prepareKops(ctx)
	if err == nil {
		err = r.tryKops(ctx)
	}
	if r.sweeperCanFinish() {
		return step.Warn(err)
	}
	return err
}

// prepareKops fails if kops cannot be had, or must not run.
func (r *removal) prepareKops(ctx context.Context) error {
	if err := r.Run.Kops.FindAny(ctx); err != nil {
		return err
	}
	spec := r.cluster.Spec()
	if r.cluster.Sweeper == nil || spec.Problem != "" {
		return nil
	}
	if err := checkNameCollisions(ctx, r.cluster.Sweeper, r.cluster.Target, r.sweeperCanFinish()); err != nil {
		return err
	}
	if err := r.Run.SaveProofs(ctx); err != nil {
		klog.Warning(err)
	}
	return nil
}

func (r *removal) tryKops(ctx context.Context) error {
	r.KopsRan = true
	for try := 0; ; try++ {
		var output deleteOutput
		err := r.runKops(ctx, &output)
		r.ByKops += output.deleted(err == nil)
		r.KopsPassed, r.kopsFailure = err == nil, nil
		if err == nil || errors.Is(err, kops.ErrNoCluster) {
			return nil
		}
		words := lastWords(err, output.refusal)
		r.kopsFailure = toolFailure("kops", words)
		if !diagnose.IsTransient(words) || try == len(kopsRetryPauses) || r.isHurried() {
			return fmt.Errorf("kops delete: %w", err)
		}
		klog.Infof("running kops delete cluster again in %s, since the cloud was throttling or down", kopsRetryPauses[try])
		if !r.pauseUnlessHurried(ctx, kopsRetryPauses[try]) {
			return fmt.Errorf("kops delete: %w", err)
		}
	}
}

// pauseUnlessHurried reports whether the whole pause has passed.
func (r *removal) pauseUnlessHurried(ctx context.Context, pause time.Duration) bool {
	for end := time.Now().Add(pause); time.Now().Before(end); {
		if poll.Sleep(ctx, time.Second) != nil || r.isHurried() {
			return false
		}
	}
	return true
}

// runKops is the only caller of `kops delete cluster`. If the sweeper can finish the work, it stops a kops that is stuck.
func (r *removal) runKops(ctx context.Context, output *deleteOutput) error {
	spec := r.cluster.Spec()
	client := r.Run.Kops.Client()
	client.Env = environ.Env(client.Env).With("KOPS_STATE_STORE=" + spec.Store)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.sweeperCanFinish() {
		go func() { stop(watchForStall(ctx, r.cluster.Sweeper, r.cluster.Target, output, r.isHurried)) }()
	}
	log := r.Run.Artifacts.OpenLog("kops.log", "kops delete cluster")
	defer log.Close()
	return client.Run(ctx, kopsArgs(r.Run), log.Writer(output.read), log.Writer(nil))
}

// checkNameCollisions fails unless kops is sure to delete nothing of another cluster with a similar name.
// sweeps says whether the sweeper then deletes the cluster in kops' place.
func checkNameCollisions(ctx context.Context, checker sweep.KopsChecker, target sweep.Target, sweeps bool) error {
	ids, err := checker.NameCollisions(ctx, target)
	var causes []failure.Cause
	switch {
	case len(ids) > 0:
		err = fmt.Errorf("kops would also delete %s, which is not this cluster's alone", ids[0])
		causes = []failure.Cause{{Rule: failure.NameCollision, Key: ids[0]}}
	case errors.Is(err, sweep.ErrKopsWouldFail):
	case err != nil:
		err = fmt.Errorf("cannot tell whether kops would also delete another cluster's resources: %w", err)
	default:
		return nil
	}
	if sweeps {
		return fmt.Errorf("%w; skipping kops, so the sweeper deletes the cluster", err)
	}
	return failure.Wrap(fmt.Errorf("%w; nothing was deleted, so run again with --sweep=%s", err, plan.SweepDelete), causes...)
}
