package deployer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// onceOnly names the steps whose work lasts into the second try: the run keeps its project, its name and its buckets.
var onceOnly = []string{
	"lease project", "look for earlier runs", "check owner", "lock name", "remove earlier run", "write record", "create state store", "create discovery store",
	"delete expired buckets",
}

// runSteps runs those of the steps that this try needs.
func (u *up) runSteps(ctx context.Context, steps []step.Step) error {
	for i, s := range steps {
		steps[i].Omit = s.Omit || u.isSecondTry && slices.Contains(onceOnly, s.Name)
	}
	return step.Run(ctx, steps...)
}

// createWithRetry creates the cluster, and does so again in other zones if the first ones lack capacity or quota.
func (u *up) createWithRetry(ctx context.Context) error {
	u.watch = &shortageWatch{s: u.s, began: time.Now()}
	err := u.create(ctx)
	if next, ok := errors.AsType[*move](err); ok {
		return u.retry(ctx, next)
	}
	if why := u.watch.whyNoRetry(ctx, err); why != "" {
		step.SetMetadata(ctx, "no-second-try", why)
		return fmt.Errorf("%w\n%s", err, noRetry(why))
	}
	return err
}

func noRetry(why string) string { return "Up makes no second try in other zones, because " + why }

// update can end the first try too, because Terraform waits for a group's machines itself, and fails if they do not launch.
func (u *up) update(ctx context.Context) error {
	err := u.apply(ctx)
	if err == nil || ctx.Err() != nil || u.isSecondTry || !u.p.UsesTerraform {
		return err
	}
	if next := u.watch.observeFailure(ctx, err); next != nil {
		return step.GiveUp(next)
	}
	return err
}

// waitUntilReady ends the first try early if the cluster can move away from a shortage.
func (u *up) waitUntilReady(ctx context.Context) error {
	if u.isSecondTry {
		return u.awaitGates(ctx, nil)
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := u.awaitGates(waiting, u.watch.start(stop))
	if next, ok := errors.AsType[*move](context.Cause(waiting)); ok {
		return step.GiveUp(next)
	}
	return err
}

// retry removes the first try and makes the second. The record names the first place until a listing has shown
// that to be empty, and the second before anything is created there. One region therefore describes the run at all times.
// Its error leaves out the first try's shortage, which would be taken for the cause.
func (u *up) retry(ctx context.Context, next *move) error {
	first := u.s.Record()
	step.SetMetadata(ctx, "first-try-region", first.Region)
	step.SetMetadata(ctx, "first-try-zones", strings.Join(first.Zones, ","))
	step.SetMetadata(ctx, "first-try-reason", next.reason)

	if err := step.Run(ctx, step.Step{Name: "remove first try", Do: u.removeFirstTry}); err != nil {
		const why = "the first is not gone"
		step.SetMetadata(ctx, "no-second-try", why)
		return fmt.Errorf("%w\n%s", err, noRetry(why))
	}
	u.isSecondTry = true
	return step.Run(ctx, step.Step{Name: "second try", Do: func(ctx context.Context) error {
		if err := u.recordMove(ctx, next.zones); err != nil {
			return err
		}
		return u.create(ctx)
	}})
}

func (u *up) recordMove(ctx context.Context, zones []string) error {
	s := u.s
	s.UseZones(zones)
	s.Spec, s.Groups = kops.Cluster{}, nil
	s.Update(func(rec *record.Record) { rec.SpecWritten = time.Time{} })
	// Package events reads this line as the end of the first try's failures.
	klog.Infof("starting the second try in %s", strings.Join(zones, ","))
	step.SetMetadata(ctx, "up-attempts", "2")
	step.SetMetadata(ctx, "region", s.Record().Region)
	step.SetMetadata(ctx, "zones", strings.Join(zones, ","))
	return s.Save(ctx)
}
