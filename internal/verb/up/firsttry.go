package up

import (
	"context"
	"errors"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const firstTryReport = "sweep-first-try.json"

// A firstTry has the steps that delete the cluster of the first try, by Down's rules.
type firstTry struct {
	s          *run.State
	status     find.Status
	kopsPassed bool
}

// removeFirstTry passes only if a fresh listing shows nothing of the cluster but the run's own buckets. Those stay: they show
// other runs that the name is in use, and S3 can take an hour to free a bucket's name for another region.
func (u *up) removeFirstTry(ctx context.Context) error {
	ctx, cancel := poll.Within(ctx, u.p.DeleteTimeout)
	defer cancel()
	f := &firstTry{s: u.s}
	return step.Run(ctx,
		step.Step{Name: "check owner", Do: f.checkOwner},
		step.Step{Name: "destroy Terraform's resources", Do: f.deleteWithTerraform, After: []string{"check owner"}, Omit: !u.p.UsesTerraform},
		step.Step{Name: "delete cluster", Do: f.deleteWithKops, After: []string{"destroy Terraform's resources"}},
		step.Step{Name: "sweep", Do: f.sweep, After: []string{"delete cluster"}},
	)
}

func (f *firstTry) checkOwner(ctx context.Context) (err error) {
	f.status, err = find.Cluster(ctx, f.s, sweep.Target{})
	switch {
	case f.status.NotOursReason != "":
		return f.taken(f.status.NotOursReason)
	case f.status.Target.Cluster == "" && err == nil:
		return errors.New("the cluster's spec names another project, which the sweeper cannot reach")
	case f.status.Target.Cluster == "":
		return err
	}
	return step.Warn(err) // The sweep lists again, and fails if it cannot.
}

func (f *firstTry) taken(evidence string) error {
	return &owner.TakenError{Cluster: f.s.Plan.Name, Reason: "another run took it during this Up", Evidence: evidence, Late: true}
}

// deleteWithTerraform and deleteWithKops only warn, and leave time for the sweeper.
func (f *firstTry) deleteWithTerraform(ctx context.Context) error {
	if !f.status.KopsMayDelete {
		return nil
	}
	ctx, cancel := poll.Within(ctx, f.s.Plan.DeleteTimeout/3)
	defer cancel()
	_, err := terraform.Destroy(ctx, f.s)
	return step.Warn(err)
}

func (f *firstTry) deleteWithKops(ctx context.Context) error {
	if !f.status.KopsMayDelete {
		return nil
	}
	ctx, cancel := poll.Within(ctx, f.s.Plan.DeleteTimeout/3)
	defer cancel()
	_, err := remove.WithKops(ctx, f.s, f.s.Kops.Client(), f.status.Target)
	if f.kopsPassed = err == nil; errors.Is(err, kops.ErrNoCluster) {
		return nil
	}
	return step.Warn(err)
}

func (f *firstTry) sweep(ctx context.Context) error {
	s, target, sweeper := f.s, f.status.Target, f.s.Capabilities().Sweeper
	kinds, err := sweeper.Kinds(ctx)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if kind.Role != sweep.RoleBucket {
			target.Kinds = append(target.Kinds, kind.Name)
		}
	}
	target.HoldsLock = true
	target.Tolerate = func(gap sweep.Gap) bool {
		return f.kopsPassed && gap.Denied() && sweeper.DeletedByKops(s.Plan.Name, gap)
	}
	report, _, err := remove.WithSweeper(ctx, s, target)
	remove.WriteReport(ctx, s, firstTryReport, report)
	if i := slices.IndexFunc(report.Kept, func(r sweep.Resource) bool { return !r.Unrelated && target.Foreign(r) }); i >= 0 {
		return errors.Join(f.taken(report.Kept[i].String()), err)
	}
	return err
}
