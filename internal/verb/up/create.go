package up

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/health"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/terraform"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// creation has the steps that create the cluster. Each that runs kops has a method that returns its command lines for --dry-run.
type creation struct {
	s *run.State
	p *plan.Plan
}

func (c creation) createStore(store cloud.Store) func(context.Context) error {
	return func(ctx context.Context) error { return c.p.Cloud.CreateStore(ctx, store, c.s.Cluster()) }
}

func (c creation) createArgs() []string {
	return c.s.Kops.Client().Create(c.p.CreateFlags(c.s.Resolved))
}

func (c creation) specCommands() []string {
	if c.p.TemplatePath != "" {
		t := c.template()
		return verb.CommandLines("kops", t.render, t.create, t.preview)
	}
	return verb.CommandLines("kops", c.createArgs())
}

// writeSpec writes the spec to the state store, and shows kops' preview.
func (c creation) writeSpec(ctx context.Context) (err error) {
	if c.p.TemplatePath != "" {
		err = c.createFromTemplate(ctx)
	} else {
		err = c.runPreview(ctx, c.createArgs())
	}
	if err != nil {
		return err
	}
	c.s.Update(func(rec *record.Record) { rec.SpecWritten = time.Now() })
	return c.s.Save(ctx)
}

// runPreview runs a command that prints kops' preview. Outside Prow, its hundreds of lines are shown only with -v.
func (c creation) runPreview(ctx context.Context, args []string) error {
	if c.p.InProw() || klog.V(1).Enabled() {
		return c.s.Kops.RunAndShow(ctx, args)
	}
	if err := c.s.Kops.Run(ctx, args); err != nil {
		return err
	}
	klog.Infof("kops' preview of its changes is in %s; -v=1 prints it", filepath.Join(c.p.Artifacts, "kops.log"))
	return nil
}

// overrideArgs returns a kops command for each of the groups that the flags set fields in.
func (c creation) overrideArgs(groups []kops.Group) (all [][]string) {
	for _, group := range groups {
		var fields []string
		if group.IsControlPlane() {
			fields = c.p.ControlPlaneInstanceGroupOverrides
		} else if group.IsWorker() {
			fields = c.p.NodeInstanceGroupOverrides
		}
		if len(fields) > 0 {
			all = append(all, c.s.Kops.Client().EditGroup(group.Metadata.Name, fields))
		}
	}
	return all
}

func (c creation) overrideCommands() []string {
	return verb.CommandLines("kops", c.overrideArgs([]kops.Group{
		{Metadata: kops.Metadata{Name: "<each control-plane group>"}, Spec: kops.GroupSpec{Role: "ControlPlane"}},
		{Metadata: kops.Metadata{Name: "<each worker group>"}, Spec: kops.GroupSpec{Role: "Node"}},
	})...)
}

func (c creation) overrideGroups(ctx context.Context) error {
	groups, err := c.s.Kops.Client().ReadGroups(ctx)
	if err != nil {
		return err
	}
	for _, args := range c.overrideArgs(groups) {
		if err := c.s.Kops.Run(ctx, args); err != nil {
			return err
		}
	}
	return nil
}

func (c creation) updateArgs() []string { return c.s.Kops.Client().Update(c.p.AdminLifetime()) }

func (c creation) updateCommands() []string {
	if c.p.UsesTerraform {
		return terraform.ApplyCommands(c.s)
	}
	return verb.CommandLines("kops", c.updateArgs())
}

func (c creation) update(ctx context.Context) error {
	if c.p.UsesTerraform {
		return terraform.Apply(ctx, c.s)
	}
	return c.s.Kops.RunUntil(ctx, c.updateArgs(), findMissingImage)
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

func (c creation) validateCommands() []string {
	return verb.CommandLines("kops", c.s.Kops.Client().Validate())
}

func (c creation) waitUntilReady(ctx context.Context, watch ready.ShortageWatcher) error {
	options := c.p.Readiness
	options.WatchShortages = watch
	return health.Wait(ctx, c.s, options)
}

// findSSHUser asks kops, which can tell once there is an instance. Only the dump and a few tests need it, so it only warns.
func (c creation) findSSHUser(ctx context.Context) error {
	// kops reads every IAM role of the account for its answer, so the minute limits only the wait for an instance.
	asking, cancel := poll.Within(ctx, 10*time.Minute)
	defer cancel()
	var user string
	err := poll.For(ctx, time.Minute, 5*time.Second, func(context.Context) (err error) {
		user, err = c.s.Kops.Client().ReadSSHUser(asking) //nolint:contextcheck // See above.
		if errors.Is(err, kops.ErrNoInstances) {
			return err
		}
		return poll.Permanent(err)
	})
	c.s.Update(func(rec *record.Record) { rec.SSHUser = user })
	if err == nil {
		err = c.s.Save(ctx)
	}
	if ctx.Err() != nil {
		return err
	}
	return step.Warn(err)
}
