package deployer

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func (u *up) createStore(store cloud.Store) func(context.Context) error {
	return func(ctx context.Context) error { return u.p.Cloud.CreateStore(ctx, store, u.s.Cluster()) }
}

// A storeCleaner is a cloud whose leased projects keep the buckets of earlier runs.
type storeCleaner interface {
	// DeleteExpiredStores deletes the project's buckets whose runs have expired, except those at the URLs in spared.
	DeleteExpiredStores(ctx context.Context, project string, spared []string) error
}

// deleteExpiredStores does what Boskos' janitor does not. The run does not depend on it, so it only warns.
func (u *up) deleteExpiredStores(ctx context.Context) error {
	cleaner, ok := u.p.Cloud.(storeCleaner)
	if !ok {
		return nil
	}
	cluster := u.s.Cluster()
	staging, _ := u.s.Lease.Staging()
	err := cleaner.DeleteExpiredStores(ctx, cluster.Project, append(cluster.Stores, staging))
	if ctx.Err() != nil {
		return err
	}
	return step.Warn(err)
}

func (u *up) createArgs() []string {
	return u.s.Kops.Client().Create(u.p.CreateFlags(u.s.Resolved))
}

func (u *up) specCommands() []string {
	if u.p.TemplatePath != "" {
		t := u.template()
		return shell.Commands("kops", t.render, t.create, t.preview)
	}
	return shell.Commands("kops", u.createArgs())
}

// writeSpec writes the spec to the state store, and shows kops' preview.
func (u *up) writeSpec(ctx context.Context) (err error) {
	if u.p.TemplatePath != "" {
		err = u.createFromTemplate(ctx)
	} else {
		err = u.runPreview(ctx, u.createArgs())
	}
	if err != nil {
		return err
	}
	u.s.Update(func(rec *record.Record) { rec.SpecWritten = time.Now() })
	return u.s.Save(ctx)
}

// runPreview runs a command that prints kops' preview. Outside Prow, its hundreds of lines are shown only with -v.
func (u *up) runPreview(ctx context.Context, args []string) error {
	if u.p.InProw() || klog.V(1).Enabled() {
		return u.s.Kops.RunAndShow(ctx, args)
	}
	if err := u.s.Kops.Run(ctx, args); err != nil {
		return err
	}
	klog.Infof("kops' preview of its changes is in %s; -v=1 prints it", filepath.Join(u.p.Artifacts, "kops.log"))
	return nil
}

// overrideArgs returns a kops command for each of the groups that the flags set fields in.
func (u *up) overrideArgs(groups []kops.Group) (all [][]string) {
	for _, group := range groups {
		var fields []string
		if group.IsControlPlane() {
			fields = u.p.ControlPlaneInstanceGroupOverrides
		} else if group.IsWorker() {
			fields = u.p.NodeInstanceGroupOverrides
		}
		if len(fields) > 0 {
			all = append(all, u.s.Kops.Client().EditGroup(group.Metadata.Name, fields))
		}
	}
	return all
}

func (u *up) overrideCommands() []string {
	return shell.Commands("kops", u.overrideArgs([]kops.Group{
		{Metadata: kops.Metadata{Name: "<each control-plane group>"}, Spec: kops.GroupSpec{Role: "ControlPlane"}},
		{Metadata: kops.Metadata{Name: "<each worker group>"}, Spec: kops.GroupSpec{Role: "Node"}},
	})...)
}

func (u *up) overrideGroups(ctx context.Context) error {
	groups, err := u.s.Kops.Client().ReadGroups(ctx)
	if err != nil {
		return err
	}
	for _, args := range u.overrideArgs(groups) {
		if err := u.s.Kops.Run(ctx, args); err != nil {
			return err
		}
	}
	return nil
}

func (u *up) updateArgs() []string { return u.s.Kops.Client().Update(u.p.AdminLifetime()) }

func (u *up) updateCommands() []string {
	if u.p.UsesTerraform {
		return terraform.ApplyCommands(u.s)
	}
	return shell.Commands("kops", u.updateArgs())
}

func (u *up) apply(ctx context.Context) error {
	if u.p.UsesTerraform {
		return terraform.Apply(ctx, u.s)
	}
	return u.s.Kops.RunUntil(ctx, u.updateArgs(), findMissingImage)
}

var missingImage = regexp.MustCompile(`error running task "InstanceTemplate/([^"]+)".*?(The resource '[^']*/images/[^']*' (?:was not found|is obsolete)|The referenced image resource cannot be found)`)

// findMissingImage recognises a failed task that kops would retry for ten minutes, to no purpose.
func findMissingImage(lines []byte) error {
	m := missingImage.FindSubmatch(lines)
	if m == nil {
		return nil
	}
	return failure.Cause{Rule: failure.LaunchImpossible, Subject: string(m[1]), Detail: string(m[2])}.Errorf("kops update: creating the instance template %s: %s", m[1], m[2])
}

func (u *up) validateCommands() []string {
	return shell.Commands("kops", u.s.Kops.Client().Validate())
}

func (u *up) awaitGates(ctx context.Context, watch ready.ShortageWatcher) error {
	options := u.p.Readiness
	options.WatchShortages = watch
	if earlyFetches(u.s) > 0 {
		options.ReadBoots = u.readBoots
	}
	return checkGates(ctx, u.s, options)
}

// findSSHUser asks kops, which can tell once there is an instance. Only the dump and a few tests need it, so it only warns.
func (u *up) findSSHUser(ctx context.Context) error {
	// kops reads every IAM role of the account for its answer, so the minute limits only the wait for an instance.
	asking, cancel := poll.Within(ctx, 10*time.Minute)
	defer cancel()
	var user string
	err := poll.For(ctx, time.Minute, 5*time.Second, func(context.Context) (err error) {
		user, err = u.s.Kops.Client().ReadSSHUser(asking) //nolint:contextcheck // See above.
		if errors.Is(err, kops.ErrNoInstances) {
			return err
		}
		return poll.Permanent(err)
	})
	u.s.Update(func(rec *record.Record) { rec.SSHUser = user })
	if err == nil {
		err = u.s.Save(ctx)
	}
	if ctx.Err() != nil {
		return err
	}
	return step.Warn(err)
}
