package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Open makes the plan for the selected cluster. It changes nothing.
func Open(in plan.Invocation, selection Selection) (*State, error) {
	continued := selection.Stored
	if in.Up {
		continued = record.Record{}
	}
	if continued.Deleted && continued.Leased {
		// The run has given the project back.
		continued.Leased = false
		continued.Project = ""
		continued.StateStore = ""
		continued.OwnStores = nil
	}
	s, err := newState(in, continued)
	if err != nil {
		return nil, err
	}
	p := s.Plan
	s.Selection = selection
	s.Lease = openLease(p, s, s.Records, s.Key(), selection.Stored)
	s.Keys = p.ChooseKeys(func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	s.record = firstRecord(s, continued)
	// The sweeper needs the project. If that was leased, each verb checks the lease first.
	if p.Leases && !p.Build && continued.Project != "" {
		s.UseProject(continued.Project)
	}
	return s, nil
}

func newState(in plan.Invocation, earlier record.Record) (*State, error) {
	p, planErr := plan.New(in, earlier)
	releases, mirrorErr := release.NewUserClient(p.Environ, release.UserFlags{Mirrors: p.Mirror, AllowMissingChecksum: p.AllowMissingChecksum})
	if err := errors.Join(planErr, mirrorErr); err != nil {
		return nil, err
	}
	s := &State{Artifacts: &artifacts.Dir{Path: p.Artifacts}, Plan: p, Resolved: p.Unresolved(), Releases: releases, Records: record.Open(p.Environ)}
	s.Kops, s.Claim = &Kops{state: s}, &Claim{state: s}
	return s, nil
}

// firstRecord continues rec, or starts a record. The flags override it, but cannot move the run's own cluster.
func firstRecord(s *State, rec record.Record) record.Record {
	p := s.Plan
	if rec.Cluster == "" {
		rec = record.Record{Cluster: p.Name, Key: p.Key, Named: p.Named, Cloud: p.CloudName}
	}
	if p.Up {
		rec.RunInfo = s.Resolved.RunInfo
		rec.MaxUnreadyNodes = p.MaxUnreadyNodes
		rec.UpUnfinished = true
		rec.Script = p.Environ.Get(script.Variable)
	}
	isPlaced := s.Standing == OwnRun && rec.Region != ""
	if rec.StateStore == "" {
		recordStores(&rec, p, s.Resolved.Stores, s.Resolved.Project)
	} else if !isPlaced && p.GivesStateStore() {
		rec.StateStore = s.Resolved.Stores.State.URL
	}
	if !isPlaced && len(p.GivenZones) > 0 {
		rec.Zones, rec.Region = p.GivenZones, kops.RegionOf(p.CloudName, p.GivenZones[0])
	}
	rec.Network = cmp.Or(p.Create.Value("network-id"), p.Create.Value("vpc"), rec.Network)
	if given := strings.Trim(p.Create.Value("subnets")+","+p.Create.Value("utility-subnets"), ","); given != "" {
		rec.Subnets = strings.Split(given, ",")
	}
	rec.SSHUser = cmp.Or(p.GivenSSHUser, rec.SSHUser)
	rec.SSHPrivateKey = cmp.Or(s.Keys.Private, rec.SSHPrivateKey)
	return rec
}

// Init runs before the first verb. It gives this process --env, and gets kops for a call that only tests.
// If the kops that the flags name is not available, Test fails and Init does not, so that Down still runs.
func Init(ctx context.Context, s *State) error {
	p := s.Plan
	redact.AddEnv(p.Environ)
	s.Artifacts.BeginMasking(p.Environ, p.RunDir)
	for _, warning := range slices.Concat(p.Warnings, s.Keys.Warnings) {
		klog.Warning(warning)
	}
	if err := s.ApplyEnv(); err != nil {
		return err
	}
	s.Lease.Resume(ctx)
	if !p.Up {
		_ = s.UsePrivateKey(s.Record().SSHPrivateKey) // The dump reports a key that it cannot read.
	}
	step.SetMetadata(ctx, "cloud-provider", p.CloudName)
	step.SetMetadata(ctx, "cluster-name", p.Name)
	if p.Test && !p.Up && !p.BuildsKops {
		if err := s.Kops.Require(ctx); err != nil && s.Kops.NamedErr == nil {
			klog.Warningf("the tester will have to do without kops: %s", step.OneLine(err.Error()))
		}
	}
	switch {
	case p.Up:
	case p.EnvFile != "" && s.Stored.Cluster == "":
		klog.Warningf("--env-file is not written: the call has no --up, and this machine has no record of %s", p.Name)
	default:
		if err := s.WriteEnvFile(); err != nil {
			klog.Warning(err)
		}
	}
	return nil
}

// Finish runs after the last verb. It is Release, and then the last masking of the artifacts.
func Finish(ctx context.Context, s *State) error {
	defer s.Secrets.Stop()
	defer s.Artifacts.FinishMasking(ctx)
	return Release(ctx, s)
}

// Release gives up the claim, and what a failed Build or Up reserved and no Down will need.
func Release(ctx context.Context, s *State) error {
	ctx, cancel := poll.Within(ctx, 2*time.Minute)
	defer cancel()
	s.Claim.Release(ctx)
	return s.Lease.Close(ctx, s.Failed)
}
