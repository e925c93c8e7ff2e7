package deployer

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// Up creates the cluster, and waits until it is ready. This file lists its steps, and the files up_*.go have them.
var Up = Verb{
	Name:   step.UpVerb,
	Wanted: func(p *plan.Plan) bool { return p.Up },
	Run:    creating(func(ctx context.Context, s *run.State) error { return newUp(s).run(ctx) }),
	Steps: func(s *run.State) []step.Step {
		u := newUp(s)
		return slices.Concat(u.checkSteps(), u.leaseSteps(), u.claimSteps(), u.specSteps(), u.launchSteps())
	},
}

// An up runs five lists of steps in turn. It builds each list when its turn comes, since Omit may depend on earlier steps.
type up struct {
	s *run.State
	p *plan.Plan

	// earlier is what Up found under the name.
	earlier find.Cluster

	watch       *shortageWatch
	isSecondTry bool
}

func newUp(s *run.State) *up { return &up{s: s, p: s.Plan} }

func (u *up) run(ctx context.Context) error {
	err := u.lockFile(ctx)
	defer u.s.Claim.EndChange()
	if err == nil {
		u.recordAttempt(ctx, false)
		err = step.Run(ctx, u.checkSteps()...)
	}
	if err == nil {
		err = u.createWithRetry(ctx)
	}
	switch {
	case err == nil:
		u.s.Update(func(rec *record.Record) { rec.UpUnfinished = false })
		return u.s.Save(ctx)
	case u.s.Standing == run.OwnRun:
		addLoginForDump(ctx, u.s)
		return u.addConflict(ctx, err)
	case owner.IsTaken(err):
		u.recordAttempt(ctx, true)
	}
	return err
}

func (u *up) create(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := u.runSteps(ctx, u.leaseSteps()); err != nil {
		return err
	}
	if check := u.s.Capabilities().CheckCredentials; check != nil {
		go func() { stop(watchCredentials(ctx, check)) }()
	}
	if err := u.runSteps(ctx, u.claimSteps()); err != nil {
		return err
	}
	if err := u.runSteps(ctx, u.specSteps()); err != nil {
		return err
	}
	go func() { stop(u.watchForConflict(ctx)) }()
	return u.runSteps(ctx, u.launchSteps())
}

// checkSteps change nothing in the cloud, so a job that fails in one of them has cost nothing.
func (u *up) checkSteps() []step.Step {
	s, p, can := u.s, u.p, u.s.Capabilities()
	beforeSearch := []string{"pick zones"}
	if !p.Unresolved().Stores.State.Create {
		beforeSearch = append(beforeSearch, "get kops") // Only kops may be able to read the store.
	}
	return slices.Concat([]step.Step{
		{Name: "check files", Do: u.checkFiles},
		{Name: "prepare SSH key", Do: u.prepareKeys},
		{Name: "resolve kops", Do: s.Kops.Resolve, Omit: p.KopsSpec == ""},
		{Name: "get kops", Do: s.Kops.Install, After: []string{"resolve kops"}},
		{Name: "resolve Kubernetes", Do: u.resolveKubernetes, Omit: s.Resolved.KubernetesSpec == ""},
		{Name: "check versions", Do: u.checkVersions, After: []string{"get kops", "resolve Kubernetes"}},
		{Name: "check node binaries", Do: u.checkNodeBinaries, After: []string{"resolve kops", "resolve Kubernetes"}},
	}, resolveSteps(s, "check versions", "check node binaries"), []step.Step{
		{Name: "check test package", Do: u.findTests, After: []string{"resolve Kubernetes", resolveKubernetesStep}, Omit: !p.DownloadsTests},
		{Name: "find own address", Do: u.findAddress, Omit: p.GivenAdminAccess != ""},
		{Name: "get Terraform", Do: u.getTerraform, Omit: !p.UsesTerraform},
		{Name: "check marker destination", Do: u.checkMarkerDestination, Omit: p.PublishVersionMarker == ""},
		{Name: "check credentials", Do: u.checkCredentials, Omit: can.CheckCredentials == nil || p.Leases},
		{Name: "check hosted zone", Do: u.checkHostedZone, After: []string{"check credentials"}, Omit: can.CheckHostedZone == nil || !p.PublishesDNS},
		{Name: "check zones", Do: u.checkZones, After: []string{"check credentials"}, Omit: can.Zones == nil || len(p.GivenZones) == 0 || p.Leases},
		// The job, or Build, may have chosen the zones.
		{Name: "pick zones", Do: s.PickZones, After: []string{"check credentials"}, Omit: len(s.Resolved.Zones) > 0},
		{Name: "look for earlier runs", Do: u.findEarlier, After: beforeSearch, Omit: p.Leases},
	})
}

// leaseSteps get the project, and do the checks that need one.
func (u *up) leaseSteps() []step.Step {
	if !u.p.Leases {
		return nil
	}
	return []step.Step{
		{Name: "lease project", Do: u.s.Lease.Acquire},
		{Name: "check zones", Do: u.checkZones, After: []string{"lease project"}, Omit: len(u.p.GivenZones) == 0},
		{Name: "look for earlier runs", Do: u.findEarlier, After: []string{"lease project"}},
	}
}

// claimSteps make the name this run's.
func (u *up) claimSteps() []step.Step {
	isFree := u.earlier.Right == owner.Absent
	return []step.Step{
		{Name: "check owner", Do: u.checkMayReplace, Omit: isFree},
		{Name: "lock name", Do: u.lockStore, After: []string{"check owner"}, Omit: u.s.Resolved.Stores.State.Create},
		{Name: "remove earlier run", Do: u.claiming(u.removeEarlier), After: []string{"lock name"}, Omit: isFree},
		{Name: "write record", Do: u.claiming(u.writeRecord), After: []string{"remove earlier run"}},
	}
}

func (u *up) claiming(change func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if u.s.OnClaim != nil {
			u.s.OnClaim(ctx)
		}
		return change(ctx)
	}
}

// specSteps write the cluster's spec to the state store. They create no cloud resource but buckets.
func (u *up) specSteps() []step.Step {
	stores := u.s.Resolved.Stores
	return []step.Step{
		{Name: "create state store", Do: u.createStore(stores.State), Omit: !stores.State.Create},
		{Name: "create discovery store", Do: u.createStore(stores.Discovery), Omit: !stores.Discovery.Create},
		{Name: "lock name", Do: u.lockStore, After: []string{"create state store"}, Omit: !stores.State.Create},
		{Name: "create cluster", Do: u.writeSpec, Commands: u.specCommands, After: []string{"create state store", "create discovery store"}},
		{Name: "override instance groups", Do: u.overrideGroups, Commands: u.overrideCommands, After: []string{"create cluster"}, Omit: len(u.overrideCommands()) == 0},
		{Name: "check name", Do: u.checkBeforeLaunch, After: []string{"override instance groups", "lock name"}},
	}
}

// launchSteps create the cloud resources, and wait for the cluster.
func (u *up) launchSteps() []step.Step {
	_, addsLogins := u.p.Cloud.(loginAdder)
	lacksUser := u.s.Record().SSHUser == ""
	return []step.Step{
		{Name: "update cluster", Do: u.update, Commands: u.updateCommands},
		{Name: "check name again", Do: u.checkNoConflict, After: []string{"update cluster"}},
		{Name: "record resources", Do: u.recordResources, After: []string{"update cluster"}, Omit: !u.p.Traits.ProvesAtUp},
		{Name: "wait until ready", Do: u.waitUntilReady, Commands: u.validateCommands, After: []string{"update cluster"}},
		{Name: "check server version", Do: u.verify, After: []string{"wait until ready"}},
		{Name: "download tests", Do: u.downloadTests, After: []string{"update cluster"}, Omit: !u.p.DownloadsTests},
		{Name: "find SSH user", Do: u.findSSHUser, After: []string{"update cluster"}, Omit: !lacksUser},
		{Name: "check SSH user", Do: u.checkSSHUser, After: []string{"find SSH user", "wait until ready"}, Omit: !lacksUser && !addsLogins},
		{Name: "delete expired buckets", Do: u.deleteExpiredStores, Omit: !u.p.Leases},
	}
}
