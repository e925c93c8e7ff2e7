// Package up creates the cluster, and waits until it is ready.
package up

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/upgrade"
)

// Verb is Up.
var Verb = verb.Verb{
	Name:   step.UpVerb,
	Wanted: func(p *plan.Plan) bool { return p.Up },
	Run:    verb.Creating(func(ctx context.Context, s *run.State) error { return newUp(s).run(ctx) }),
	Steps: func(s *run.State) []step.Step {
		u := newUp(s)
		return slices.Concat(u.checkSteps(), u.leaseSteps(), u.claimSteps(), u.specSteps(), u.launchSteps())
	},
}

// An up runs five lists of steps in turn. It builds each list when its turn comes, since Omit may depend on earlier steps.
type up struct {
	s *run.State
	p *plan.Plan
	// hasSweeper is set if Up can see an earlier cluster in the account itself, and not only in the state store.
	hasSweeper bool

	preflight preflight
	name      *nameClaim
	cluster   creation

	watch       *shortageWatch
	isSecondTry bool
}

func newUp(s *run.State) *up {
	return &up{
		s: s, p: s.Plan, hasSweeper: s.Plan.HasSweeper,
		preflight: preflight{s, s.Plan}, name: &nameClaim{s: s, p: s.Plan}, cluster: creation{s, s.Plan},
	}
}

func (u *up) run(ctx context.Context) error {
	err := u.name.lockFile(ctx)
	defer u.s.Claim.EndChange()
	if err == nil {
		u.name.recordAttempt(ctx, false)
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
		return u.name.addConflict(ctx, err)
	case owner.IsTaken(err):
		u.name.recordAttempt(ctx, true)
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
	if u.hasSweeper {
		go func() { stop(u.name.watchForConflict(ctx)) }()
	}
	return u.runSteps(ctx, u.launchSteps())
}

// checkSteps change nothing in the cloud, so a job that fails in one of them has cost nothing.
func (u *up) checkSteps() []step.Step {
	s, p, pre, can := u.s, u.p, u.preflight, u.s.Capabilities()
	beforeSearch := []string{"pick zones"}
	if !u.hasSweeper || p.GivesStateStore() {
		beforeSearch = append(beforeSearch, "get kops") // Only kops may be able to read the store.
	}
	return slices.Concat([]step.Step{
		{Name: "check files", Do: pre.checkFiles},
		{Name: "prepare SSH key", Do: pre.prepareKeys},
		{Name: "resolve kops", Do: s.Kops.Resolve, Omit: p.KopsSpec == ""},
		{Name: "get kops", Do: s.Kops.Install, After: []string{"resolve kops"}},
		{Name: "resolve Kubernetes", Do: pre.resolveKubernetes, Omit: s.Resolved.KubernetesSpec == ""},
		{Name: "check versions", Do: pre.checkVersions, After: []string{"get kops", "resolve Kubernetes"}},
		{Name: "check node binaries", Do: pre.checkNodeBinaries, After: []string{"resolve kops", "resolve Kubernetes"}},
	}, upgrade.ResolveSteps(s, "check versions", "check node binaries"), []step.Step{
		{Name: "check test package", Do: pre.findTests, After: []string{"resolve Kubernetes", upgrade.ResolveKubernetesStep}, Omit: !p.DownloadsTests},
		{Name: "find own address", Do: pre.findAddress, Omit: p.GivenAdminAccess != ""},
		{Name: "get Terraform", Do: pre.getTerraform, Omit: !p.UsesTerraform},
		{Name: "check marker destination", Do: pre.checkMarkerDestination, Omit: p.PublishVersionMarker == ""},
		{Name: "check credentials", Do: pre.checkCredentials, Omit: can.CheckCredentials == nil || p.Leases},
		{Name: "check hosted zone", Do: pre.checkHostedZone, After: []string{"check credentials"}, Omit: can.CheckHostedZone == nil || !p.PublishesDNS},
		{Name: "check zones", Do: pre.checkZones, After: []string{"check credentials"}, Omit: can.Zones == nil || len(p.GivenZones) == 0 || p.Leases},
		// The job, or Build, may have chosen the zones.
		{Name: "pick zones", Do: s.PickZones, After: []string{"check credentials"}, Omit: len(s.Resolved.Zones) > 0},
		{Name: "look for earlier runs", Do: u.name.findEarlier, After: beforeSearch, Omit: p.Leases},
	})
}

// leaseSteps get the project, and do the checks that need one.
func (u *up) leaseSteps() []step.Step {
	if !u.p.Leases {
		return nil
	}
	return []step.Step{
		{Name: "lease project", Do: u.s.Lease.Acquire},
		{Name: "check zones", Do: u.preflight.checkZones, After: []string{"lease project"}, Omit: len(u.p.GivenZones) == 0},
		{Name: "look for earlier runs", Do: u.name.findEarlier, After: []string{"lease project"}},
	}
}

// claimSteps make the name this run's.
func (u *up) claimSteps() []step.Step {
	isFree := u.name.earlier.Right == owner.Absent
	return []step.Step{
		{Name: "check owner", Do: u.name.checkMayReplace, Omit: isFree},
		{Name: "lock name", Do: u.name.lockStore, After: []string{"check owner"}, Omit: u.s.Resolved.Stores.State.Create},
		{Name: "remove earlier run", Do: u.name.removeEarlier, After: []string{"lock name"}, Omit: isFree},
		{Name: "write record", Do: u.name.writeRecord, After: []string{"remove earlier run"}},
	}
}

// specSteps write the cluster's spec to the state store. They create no cloud resource but buckets.
func (u *up) specSteps() []step.Step {
	c, stores := u.cluster, u.s.Resolved.Stores
	return []step.Step{
		{Name: "create state store", Do: c.createStore(stores.State), Omit: !stores.State.Create},
		{Name: "create discovery store", Do: c.createStore(stores.Discovery), Omit: !stores.Discovery.Create},
		{Name: "lock name", Do: u.name.lockStore, After: []string{"create state store"}, Omit: !stores.State.Create},
		{Name: "create cluster", Do: c.writeSpec, Commands: c.specCommands, After: []string{"create state store", "create discovery store"}},
		{Name: "override instance groups", Do: c.overrideGroups, Commands: c.overrideCommands, After: []string{"create cluster"}, Omit: len(c.overrideCommands()) == 0},
		{Name: "check name", Do: u.name.checkBeforeLaunch, After: []string{"override instance groups", "lock name"}, Omit: !u.hasSweeper},
	}
}

// launchSteps create the cloud resources, and wait for the cluster.
func (u *up) launchSteps() []step.Step {
	c := u.cluster
	return []step.Step{
		{Name: "update cluster", Do: u.update, Commands: c.updateCommands},
		{Name: "check name again", Do: u.name.checkNoConflict, After: []string{"update cluster"}, Omit: !u.hasSweeper},
		{Name: "wait until ready", Do: u.waitUntilReady, Commands: c.validateCommands, After: []string{"update cluster"}},
		{Name: "check server version", Do: c.verify, After: []string{"wait until ready"}},
		{Name: "download tests", Do: u.preflight.downloadTests, After: []string{"update cluster"}, Omit: !u.p.DownloadsTests},
		{Name: "find SSH user", Do: c.findSSHUser, After: []string{"update cluster"}, Omit: u.s.Record().SSHUser != ""},
	}
}
