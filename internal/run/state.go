// Package run holds the state that the verbs of one invocation share.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A State is a plan being carried out. Only one verb may use it at a time, but that verb's steps may run together.
type State struct {
	// Selection changes only in Up, when that has locked the name and when it has written the record.
	Selection

	Plan      *plan.Plan
	Resolved  plan.Resolved
	Releases  *release.Client
	Records   record.Store
	Lease     *Lease
	Kops      *Kops
	Claim     *Claim
	Secrets   kube.SecretWatch
	Artifacts *artifacts.Dir
	// Target is what Upgrade will take the cluster to.
	Target Target
	// Keys are those of the job's SSH keys that this machine has.
	Keys plan.KeyPair

	// Spec and Groups are those of the cluster when this invocation last waited for it, or zero.
	Spec   kops.Cluster
	Groups []kops.Group

	// Monitor is nil unless the call is watching the cluster.
	Monitor *monitor.Monitor

	// OnClaim, if set, is called before each of Up's first changes: removing an earlier cluster, and writing the record.
	OnClaim func(context.Context)

	// Failed is set once Build or Up has failed.
	Failed bool
	// Kubeconfig is the file that points commands at the cluster, once one has needed it.
	Kubeconfig string

	// dryRun is set in a Preview.
	dryRun bool
	// mu guards the record, the kops in use, and changes to Resolved.Project.
	mu     sync.Mutex
	record record.Record
}

// Record returns the run record as it is now.
func (s *State) Record() record.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// Update changes the record in memory. change must not call the State's methods.
func (s *State) Update(change func(*record.Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record)
}

// Save writes the record and the env file. It writes no record of a cluster that this machine did not make.
func (s *State) Save(ctx context.Context) error {
	rec := s.Record()
	if rec.RunInfo.Run == "" {
		return nil
	}
	return errors.Join(s.Records.Save(ctx, rec), s.WriteEnvFile())
}

// SaveProofs lets a later call delete the resources that listings have shown to be the run's, even if what showed
// that is gone by then.
func (s *State) SaveProofs(ctx context.Context) error {
	if s.Standing != OwnRun {
		return nil
	}
	if proofs := s.Capabilities().Proofs; proofs != nil {
		found := proofs()
		s.Update(func(rec *record.Record) { rec.Proofs = found })
	}
	if err := s.Records.Save(ctx, s.Record()); err != nil {
		return fmt.Errorf("storing which resources are the cluster's: %w", err)
	}
	return nil
}

// Cluster is what the cloud needs to know.
func (s *State) Cluster() cloud.Cluster {
	rec := s.Record()
	proved := rec
	if s.Plan.Up && len(rec.Proofs) == 0 {
		proved = s.Stored // Up may have to remove that run's cluster.
	}
	return cloud.Cluster{
		Name: s.Plan.Name, Project: s.Project(), Region: rec.Region, Network: rec.Network, Subnets: rec.Subnets,
		Account: cmp.Or(rec.Account, s.Plan.Create.Value(s.Plan.Traits.AccountFlag)),
		RunInfo: rec.RunInfo, HasBegun: !rec.SpecWritten.IsZero() && !rec.Deleted, OwnStores: rec.OwnStores, Proofs: proved.Proofs, ProvedRun: proved.RunInfo,
		Stores: slices.DeleteFunc([]string{rec.StateStore, rec.DiscoveryStore}, func(url string) bool { return url == "" }),
	}
}

// Capabilities returns what the cloud can do for the cluster.
func (s *State) Capabilities() cloud.Capabilities { return s.Plan.Cloud.Capabilities(s.Cluster()) }

// Sweeps reports whether the sweeper deletes what kops leaves. On a cloud with projects, it needs the project.
func (s *State) Sweeps() bool {
	return s.Plan.Sweep == plan.SweepDelete && s.Capabilities().Sweeper != nil
}

// Project implements lease.Run.
func (s *State) Project() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Resolved.Project
}

// UseProject implements lease.Run.
func (s *State) UseProject(project string) {
	s.Update(func(rec *record.Record) {
		s.Resolved.Project, s.Resolved.Stores = project, s.Plan.Stores(s.Resolved.RunInfo, project)
		if rec.Project == "" || s.Plan.Up {
			recordStores(rec, s.Plan, s.Resolved.Stores, s.Resolved.Project)
		}
	})
}

// Restamp changes what identifies an Up's run, and with it the names of its buckets. Call it before they are made.
func (s *State) Restamp(info owner.RunInfo) {
	s.Update(func(rec *record.Record) {
		s.Resolved.RunInfo, rec.RunInfo = info, info
		s.Resolved.Stores = s.Plan.Stores(info, s.Resolved.Project)
		recordStores(rec, s.Plan, s.Resolved.Stores, s.Resolved.Project)
	})
}

func recordStores(rec *record.Record, p *plan.Plan, stores cloud.Stores, project string) {
	state, discovery := stores.State, stores.Discovery
	rec.Project = project
	rec.StateStore = state.URL
	rec.DiscoveryStore = discovery.URL
	rec.OwnStores = nil
	if state.Create && p.Traits.HasProjects && project == "" {
		rec.StateStore = "" // It is named after the project.
		return
	}
	// The sweeper deletes empty, untagged buckets on this list, so on a cloud without projects only Up may add to it.
	for _, store := range []cloud.Store{state, discovery} {
		if store.Create && (p.Up || p.Traits.HasProjects) {
			rec.OwnStores = append(rec.OwnStores, store.URL)
		}
	}
}

// PickZones asks the cloud to choose the cluster's zones. It keeps to the caller's configured region, except under Prow,
// whose pods may inherit the region of the cluster that runs them.
func (s *State) PickZones(ctx context.Context) (err error) {
	configured := s.Capabilities().ConfiguredRegion
	if configured != nil && !s.Plan.InProw() {
		s.Resolved.OnlyRegion, err = configured(ctx)
	}
	if err != nil {
		return err
	}
	request := s.Plan.ZoneRequest()
	request.InRegion = s.Resolved.OnlyRegion
	zones, err := s.Plan.Cloud.PickZones(ctx, request)
	if err != nil && request.InRegion != "" {
		return fmt.Errorf("%s: %w", s.WhyOnlyRegion(), err)
	}
	if err != nil {
		return err
	}
	s.UseZones(zones)
	return nil
}

// WhyOnlyRegion says what has set Resolved.OnlyRegion.
func (s *State) WhyOnlyRegion() string {
	return s.Plan.Traits.RegionSetting + " names the region " + s.Resolved.OnlyRegion
}

// UseZones puts the cluster in zones of one region. It does not save the record.
func (s *State) UseZones(zones []string) {
	s.Resolved.Zones = zones
	s.Update(func(rec *record.Record) { rec.Zones, rec.Region = zones, kops.RegionOf(s.Plan.CloudName, zones[0]) })
}

// UsePrivateKey puts an SSH key in the record, or a clean copy if kops could not read the file. path may be "".
func (s *State) UsePrivateKey(path string) (err error) {
	if path != "" {
		path, err = login.ReadableKey(path, s.File("id_clean"))
		if err != nil {
			return err
		}
	}
	s.Update(func(rec *record.Record) { rec.SSHPrivateKey = path })
	return nil
}

// File is a path in the cluster's private directory, which lasts until Down.
func (s *State) File(name string) string { return filepath.Join(s.Records.Dir(s.Plan.Name), name) }

// A Func is the work of a verb, or a part of it.
type Func func(context.Context, *State) error

// OnCluster runs work that uses the existing cluster. It refuses, or stops the work, if the cluster's project is no longer leased.
func (s *State) OnCluster(ctx context.Context, do Func) error {
	return s.Lease.Guard(ctx, s.Lease.CheckClusterProject, func(ctx context.Context) error { return do(ctx, s) })
}
