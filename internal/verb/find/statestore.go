package find

import (
	"context"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// withKops adds to status what kops reads in the state store.
func withKops(ctx context.Context, s *run.State, status Status) (Status, error) {
	store := s.Record().StateStore
	if store == "" {
		return status, nil // No project was ever leased.
	}
	var spec kops.Cluster
	err := s.Kops.FindAny(ctx)
	if err == nil {
		spec, err = s.Kops.Client().ReadCluster(ctx)
	}
	if s.Kops.IsAbsent(ctx, store, err) {
		return status, nil
	}
	if err != nil {
		return status, err
	}
	if status.NotOursReason = WhyForeign(s, store, spec); status.NotOursReason == "" {
		status.KopsMayDelete, status.Exists = true, true
	}
	return status, nil
}

// WhyForeign says why the call may not delete or change the cluster whose spec is in store, or returns "".
func WhyForeign(s *run.State, store string, spec kops.Cluster) string {
	labels, created := s.Plan.LabelsOf(spec), spec.Metadata.CreationTimestamp
	if s.OwnRun() == "" {
		switch _, isE2E := owner.Read(labels); {
		case s.Plan.Key.Build != "" && InUnleasedProject(s, spec):
			return "it is in the project " + spec.Spec.Project + ", which this run has not leased"
		case namedOutsideAnyRun(s), !isE2E && mayDeleteNonE2ECluster(s, store):
			return ""
		}
		return s.Requester().DownConflictReason(labels, created, true)
	}
	rec, specRun := s.Record(), owner.Run(labels)
	replacedByScript := specRun == "" && (rec.WroteSpec(created) || slices.Contains(rec.OwnStores, store))
	if specRun == s.OwnRun() || replacedByScript {
		return ""
	}
	return owner.Describe(labels, created, time.Now())
}

// InUnleasedProject reports whether the spec names a project that Boskos may have given to another job.
// kops takes the project from the spec, and would delete there.
func InUnleasedProject(s *run.State, spec kops.Cluster) bool {
	return s.Plan.Leases && spec.Spec.Project != "" && spec.Spec.Project != s.Project()
}
