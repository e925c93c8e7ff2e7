package run

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Run runs kops with all of its output in kops.log.
func (k *Kops) Run(ctx context.Context, args []string) error {
	return k.run(ctx, args, nil, nil)
}

// RunUntil is Run that stops kops, and fails, if check returns an error for lines of kops' standard error.
func (k *Kops) RunUntil(ctx context.Context, args []string, check func(lines []byte) error) error {
	watched, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := k.run(watched, args, nil, func(lines []byte) {
		if err := check(lines); err != nil {
			stop(err)
		}
	})
	if err != nil && ctx.Err() == nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return err
}

// RunAndShow is Run that also copies kops' standard output to the job's log.
func (k *Kops) RunAndShow(ctx context.Context, args []string) error {
	console, _ := step.Output(ctx)
	return k.run(ctx, args, func(lines []byte) { _, _ = console.Write(lines) }, nil)
}

func (k *Kops) run(ctx context.Context, args []string, onStdout, onStderr func([]byte)) error {
	line := proc.Command{Path: "kops", Args: args}.String()
	klog.V(2).Info("$ ", line)
	log := k.state.Artifacts.OpenLog("kops.log", line)
	defer log.Close()
	defer k.state.Artifacts.MaskTraces()
	var retried retriedTasks
	err := k.Client().Run(ctx, args, log.Writer(onStdout), log.Writer(func(lines []byte) {
		retried.read(lines)
		if onStderr != nil {
			onStderr(lines)
		}
	}))
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*proc.Error](err); ok {
		failed.Tail = retried.withFirstFailures(failed.Tail)
		if signal, killed := strings.CutPrefix(failed.Err.Error(), "signal: "); killed {
			err = failure.Wrap(err, failure.Cause{Rule: failure.KopsCrashed, Key: args[0], Detail: strings.TrimSuffix(signal, " (core dumped)")})
		}
	}
	return fmt.Errorf("kops %s: %w", args[0], err)
}

// IsAbsent reports whether err, from reading the cluster in store, proves that the cluster is not there. kops
// gives the same error for a missing store as for an unreadable one, so this asks the cloud too.
func (k *Kops) IsAbsent(ctx context.Context, store string, err error) bool {
	if err == nil || errors.Is(err, kops.ErrNoCluster) {
		return err != nil
	}
	gone, _ := k.state.Plan.Cloud.StoreIsGone(ctx, store) // If the cloud cannot tell either, the caller reports kops' error.
	return gone
}
