package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/lease"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/toolset/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Open makes the plan. It reads the run record, and changes nothing.
func Open(in plan.Invocation) (*State, error) {
	env := in.Environ.With(in.Env...)
	records, key := record.Open(env), record.KeyOf(env)
	flags, _ := kops.ParseFlags(in.CreateArgs) // The plan reports what is wrong with them.
	// The env file of an Up sets CLUSTER_NAME. It never chooses what a call creates or deletes.
	if exported := env.Get("CLUSTER_NAME"); in.ClusterName == "" && in.Test && !in.Build && !in.Up && !in.Down && plan.IsValidName(exported) {
		in.ClusterName = records.Load(exported).Cluster
	}
	name := cmp.Or(flags.Value("name"), in.ClusterName)
	var earlier, own record.Record
	if name == "" {
		earlier = records.Find(key)
	} else {
		earlier = records.Load(name)
	}
	if !in.Up {
		// The cluster's record may be lost, or a later run may have replaced it.
		own = records.Run(key, cmp.Or(name, earlier.Cluster))
		if own.RunInfo.Run != "" && (in.Down || earlier.Cluster == "") {
			earlier = own
		}
	}
	s, err := newState(in, earlier)
	if err != nil {
		return nil, err
	}
	p := s.Plan
	if earlier.Cluster != p.Name {
		earlier = records.Load(p.Name)
	}
	if !p.Up && own.Cluster != p.Name {
		own = records.Run(key, p.Name)
	}
	if p.Down && !p.Up {
		earlier, own = inGivenProject(p, earlier), inGivenProject(p, own)
	}
	s.ClusterRecord, s.RunRecord, s.Lease = earlier, own, lease.Open(p, s, records, earlier)
	s.Keys = p.ChooseKeys(func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	s.record, s.proofs = firstRecord(s), records.Proofs(p.Name)
	// The sweeper needs the project. If that was leased, each verb checks the lease first.
	if p.Leases && !p.Build && !p.Up && earlier.Project != "" {
		s.UseProject(earlier.Project)
	}
	return s, nil
}

// inGivenProject returns a zero record in place of one whose cluster is in another project than the flags give.
func inGivenProject(p *plan.Plan, rec record.Record) record.Record {
	if p.GivenProject != "" && rec.Project != "" && rec.Project != p.GivenProject {
		return record.Record{}
	}
	return rec
}

func newState(in plan.Invocation, earlier record.Record) (*State, error) {
	p, planErr := plan.New(in, earlier)
	releases, mirrorErr := downloads.NewClient(p.Environ, p.Mirror)
	if err := errors.Join(planErr, mirrorErr); err != nil {
		return nil, err
	}
	s := &State{Plan: p, Resolved: p.Unresolved(), Releases: releases, Records: record.Open(p.Environ)}
	s.Kops = &Kops{state: s}
	return s, nil
}

// firstRecord continues the earlier record, and lets the flags override it. Up starts a new record.
func firstRecord(s *State) record.Record {
	p, rec := s.Plan, s.ClusterRecord
	if p.Up || rec.Cluster == "" {
		rec = record.Record{Cluster: p.Name, Key: p.Key, Named: p.Named, Cloud: p.CloudName}
	}
	if p.Up {
		rec.RunInfo, rec.MaxUnreadyNodes = s.Resolved.RunInfo, p.MaxUnreadyNodes
	}
	if rec.StateStore == "" {
		recordStores(&rec, p, s.Resolved)
	} else if p.Environ.Get("KOPS_STATE_STORE") != "" || p.Create.Has("state") {
		rec.StateStore = s.Resolved.Stores.State.URL
	}
	if len(p.GivenZones) > 0 {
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

// Init runs before the first verb. It exports the cluster's variables, and gets kops for a call that only tests.
// If the kops that the flags name is not available, Test fails and Init does not, so that Down still runs.
func Init(ctx context.Context, s *State) error {
	p := s.Plan
	for _, warning := range slices.Concat(p.Warnings, s.Keys.Warnings) {
		klog.Warning(warning)
	}
	s.Lease.Resume(ctx)
	if !p.Up {
		_ = s.UsePrivateKey(s.Record().SSHPrivateKey) // The dump reports a key that it cannot read.
	}
	if err := s.Export(); err != nil {
		return err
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
	case p.EnvFile != "" && s.ClusterRecord.Cluster == "":
		klog.Warningf("--env-file is not written: the call has no --up, and this machine has no record of %s", p.Name)
	default:
		if err := s.WriteEnvFile(); err != nil {
			klog.Warning(err)
		}
	}
	return nil
}

// Finish runs after the last verb. It releases what a failed Build or Up reserved, if no Down has.
func Finish(ctx context.Context, s *State) error {
	defer s.UnlockName()
	return s.Lease.Close(ctx, s.Failed)
}
