package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// resolveKubernetesStep is the step of ResolveSteps that sets the Kubernetes of the run's Target.
const resolveKubernetesStep = "resolve new Kubernetes"

// resolveSteps fill in the run's Target, so that Up can refuse a bad one before it creates anything. after names
// the steps that resolve the old versions.
func resolveSteps(s *run.State, after ...string) []step.Step {
	return newVersions(s).resolveSteps(after...)
}

// versions has the steps that resolve and check the new versions.
type versions struct {
	s *run.State
	p *plan.Plan
	// arch is that of the cluster's machines.
	arch string
	// inSpec is the Kubernetes that the cluster's spec names, or zero while there is no cluster.
	inSpec release.Release
}

func newVersions(s *run.State) *versions { return &versions{s: s, p: s.Plan, arch: s.Plan.Arch} }

func (v *versions) resolveSteps(after ...string) []step.Step {
	u := v.p.Upgrade
	return []step.Step{
		{Name: "resolve new kops", Do: v.resolveKops, After: after, Omit: u.KopsSpec == ""},
		{Name: "get new kops", Do: v.getKops, After: []string{"resolve new kops"}, Omit: !u.ChangesKops},
		{Name: "check new nodeup", Do: v.checkNodeup, After: []string{"get new kops"}, Omit: !u.ChangesKops},
		{Name: "check rolling-update flags", Do: v.checkRollingUpdateFlags, After: []string{"get new kops"}, Omit: !u.Wanted || len(u.RollingUpdateFlags) == 0},
		{Name: resolveKubernetesStep, Do: v.resolveKubernetes, After: after, Omit: v.p.UpgradeKubernetesVersion == ""},
		{Name: "compare versions", Do: v.compare, After: []string{"get new kops", resolveKubernetesStep}, Omit: !u.Wanted},
	}
}

// pinned returns the record of an upgrade whose markers are not read again: one that is being resumed, or one
// of the same build.
func (v *versions) pinned() record.Record {
	rec := v.s.Record()
	if sameBuild := rec.Key == v.p.Key && rec.Key.Build != ""; rec.Upgrade.Unfinished() || rec.Upgrade.Begun() && sameBuild {
		return rec
	}
	return record.Record{}
}

func (v *versions) request(spec string, pinned release.Release) release.Request {
	return release.Request{Spec: spec, Pinned: pinned, AllowFallback: v.p.AllowVersionFallback, NodeArch: v.arch}
}

func (v *versions) resolveKops(ctx context.Context) error {
	build, err := v.s.Releases.Kops(ctx, v.request(v.p.Upgrade.KopsSpec, v.pinned().Kops))
	if err != nil {
		return err
	}
	release.Announce(ctx, "upgrade-kops", build)
	v.s.Target.Kops.Build = build
	return nil
}

func (v *versions) getKops(ctx context.Context) (err error) {
	s, target, path := v.s, &v.s.Target, v.p.Upgrade.KopsPath
	build, env := target.Kops.Build, s.Kops.Client().Env
	if path == "" {
		target.Kops, err = run.InstallToolset(ctx, "upgrade-kops", s.Releases, build, filepath.Join(v.p.RunDir, "kops-"+build.Version), env)
		return err
	}
	_, err = os.Stat(path)
	if err == nil {
		target.Kops, err = run.OpenToolset(ctx, path, env)
	}
	if err != nil {
		return fmt.Errorf("--upgrade-kops-binary-path: %w", err)
	}
	target.Kops.Build = build
	return nil
}

// checkRollingUpdateFlags asks the kops that will get them, which would otherwise refuse them halfway through the upgrade.
func (v *versions) checkRollingUpdateFlags(ctx context.Context) error {
	client := v.s.Kops.Client()
	client.Path = cmp.Or(v.s.Target.Kops.Path, client.Path)
	if err := client.CheckRollingUpdate(ctx, v.p.Upgrade.RollingUpdateFlags); err != nil {
		return fmt.Errorf("--rolling-update-args: %w", err)
	}
	return nil
}

func (v *versions) checkNodeup(ctx context.Context) (err error) {
	target := &v.s.Target
	target.NodeupURL, err = kopsForNodes(ctx, v.s, target.Kops.Build, v.arch)
	if err != nil {
		return err
	}
	// A script that has sourced --env-file passes on the old kops' URL.
	oldURL, newURL := v.baseURLs()
	if target.Kops.Build.BaseURL != "" || newURL == "" || newURL != oldURL || target.Kops.Path == v.s.Record().KopsPath {
		return nil
	}
	err = fmt.Errorf("KOPS_BASE_URL is %s for both the old and the new kops, so the machines keep the old node binaries: "+
		"unset it if the new kops is a release, or upgrade in a call that has the new build's URL", newURL)
	if target.Kops.Version.String() == v.s.Kops.Client().Version.String() {
		return step.Warn(err) // A developer may be trying a change to the command alone.
	}
	return err
}

// baseURLs returns where machines fetch kops' node binaries before and after the upgrade. "" stands for the
// release of the binary's own version.
func (v *versions) baseURLs() (oldURL, newURL string) {
	old, target := v.s.Stored, v.s.Target
	if v.p.Up {
		old = v.s.Record()
	}
	return cmp.Or(old.NodeupURL, old.Kops.BaseURL), cmp.Or(target.NodeupURL, target.Kops.Build.BaseURL)
}

// changesNodeup reports whether the new kops is known to give the machines other node binaries. Every machine
// must then be replaced. Call it before the run switches to that kops.
func (v *versions) changesNodeup() bool {
	oldURL, newURL := v.baseURLs()
	if oldURL != "" && newURL != "" {
		return v.p.Upgrade.ChangesKops && oldURL != newURL
	}
	return v.p.Upgrade.ChangesKops && v.s.Target.Kops.Version.String() != v.s.Kops.Client().Version.String()
}

func (v *versions) resolveKubernetes(ctx context.Context) (err error) {
	s, spec := v.s, v.p.UpgradeKubernetesVersion
	s.Target.Kubernetes, err = s.Releases.Kubernetes(ctx, v.request(spec, v.pinned().Kubernetes))
	if err != nil {
		return err
	}
	release.Announce(ctx, "upgrade-kubernetes", s.Target.Kubernetes)
	s.Target.KubernetesForKops, err = kubernetesForNodes(ctx, s, spec, s.Target.Kubernetes, v.arch)
	return err
}

// present is the cluster's Kubernetes. The spec decides, since a template or a script may have set another than the record has.
func (v *versions) present() release.Release {
	if recorded := v.s.Record().Kubernetes; v.inSpec.Version == "" || v.inSpec.Version == recorded.Version {
		return recorded
	}
	return v.inSpec
}

// kubernetes is what the cluster runs after the upgrade.
func (v *versions) kubernetes() release.Release { return cmp.Or(v.s.Target.Kubernetes, v.present()) }

// start returns the versions that the upgrade starts from. One that is resumed keeps its own.
func (v *versions) start() record.Upgrade {
	rec := v.s.Record()
	if rec.Upgrade.Unfinished() {
		return rec.Upgrade
	}
	return record.Upgrade{FromKops: cmp.Or(rec.Kops.Version, v.s.Kops.Client().Version.String()), FromKubernetes: v.present().Version}
}

// newKopsVersion is that of the kops that upgrades the cluster, which may be the present one.
func newKopsVersion(s *run.State) kops.Version {
	if s.Plan.Upgrade.ChangesKops {
		return s.Target.Kops.Version
	}
	return s.Kops.Client().Version
}

// compare refuses versions that kops would refuse, and warns of an upgrade that is unusual or changes nothing.
func (v *versions) compare(ctx context.Context) error {
	target := v.s.Target
	from := v.start()
	newKops := newKopsVersion(v.s)
	if err := v.p.CheckUpgradeAge(newKops, v.present().Version, target.Kubernetes.Version); err != nil {
		return err
	}
	var all []string
	warn := func(key, product, from, to, skew string, build release.Release) {
		if release.SameVersion(from, to) {
			skew = fmt.Sprintf("the old and the new %s are the same version, %s", product, to)
		}
		all = append(all, skew)
		step.ReplaceMetadata(ctx, key+"-version-warning", joinWarnings(build.Warning(), skew))
	}
	if v.p.Upgrade.ChangesKops {
		to := cmp.Or(target.Kops.Build.Version, newKops.String())
		warn("upgrade-kops", "kops", from.FromKops, to, plan.KopsSkew(from.FromKops, to), target.Kops.Build)
	}
	if to := target.Kubernetes.Version; to != "" {
		warn("upgrade-kubernetes", "Kubernetes", from.FromKubernetes, to, plan.KubernetesSkew(from.FromKubernetes, to), target.Kubernetes)
	}
	if text := joinWarnings(all...); text != "" {
		return step.Warn(errors.New(text))
	}
	return nil
}

func joinWarnings(warnings ...string) string {
	return strings.Join(slices.DeleteFunc(warnings, func(w string) bool { return w == "" }), "; ")
}
