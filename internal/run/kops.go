package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Kops chooses the kops that a run uses.
type Kops struct {
	// NamedErr is why the kops that the flags name is not available, or nil.
	NamedErr error

	state *State
	// installed is set once Use has been called. The State's mutex guards version.
	installed bool
	version   kops.Version
}

// Client returns a client for the kops in use, with the run's present variables.
func (k *Kops) Client() kops.Client {
	s := k.state
	s.mu.Lock()
	defer s.mu.Unlock()
	return kops.Client{
		Commands: kops.Commands{Cluster: s.Plan.Name, Version: k.version},
		Path:     s.record.KopsPath, Env: s.Plan.Variables(s.record, s.Resolved.Project, k.version),
	}
}

// Use switches the run to another kops, and links that into the run directory, which is first on the tester's PATH.
func (k *Kops) Use(ctx context.Context, tools Toolset) error {
	s := k.state
	if err := safefile.Link(tools.Path, filepath.Join(s.Plan.RunDir, "kops")); err != nil {
		return fmt.Errorf("putting kops in the run directory: %w", err)
	}
	s.Update(func(rec *record.Record) {
		rec.KopsPath = tools.Path
		rec.Kops = cmp.Or(tools.Build, rec.Kops)
		k.version = tools.Version
		k.installed = true
		rec.KopsVersion = tools.Version.String()
		if s.Plan.Up && len(rec.FormerKops) == 0 {
			rec.FirstKops = k.buildIn(*rec)
		}
	})
	rec, key := s.Record(), k.metadataKey()
	isFirst := rec.FirstKops != record.KopsBuild{} && key == "kops"
	if rec.Kops.Version != "" || isFirst && !s.Plan.Up { // The metadata has it already.
		return nil
	}
	step.SetMetadata(ctx, key+"-version", tools.Version.String())
	step.SetMetadata(ctx, key+"-version-source", tools.Path)
	// A script's exit trap may restore the first kops' variable.
	if url := k.buildIn(rec).BaseURL; isFirst || url != rec.FirstKops.BaseURL {
		step.ReplaceMetadata(ctx, key+"-base-url", url)
	}
	return nil
}

// buildIn describes the kops that a record has.
func (k *Kops) buildIn(rec record.Record) record.KopsBuild {
	return record.KopsBuild{Version: cmp.Or(rec.Kops.Version, rec.KopsVersion), BaseURL: cmp.Or(rec.Kops.BaseURL, k.state.Plan.Environ.Get("KOPS_BASE_URL"))}
}

// metadataKey starts the keys that describe the kops in use. Those of "kops" describe the one that made the cluster. A script
// that upgrades it names another in its later calls.
func (k *Kops) metadataKey() string {
	s, rec := k.state, k.state.Record()
	first, present := rec.FirstKops, k.buildIn(rec)
	isOther := present.BaseURL != first.BaseURL && present.BaseURL != "" || !release.SameVersion(withoutBuild(present.Version), withoutBuild(first.Version))
	if len(rec.FormerKops) > 0 || s.Standing == OwnRun && !s.Plan.Up && first.Version != "" && isOther {
		return "upgrade-kops"
	}
	return "kops"
}

// withoutBuild drops what a kops binary does not report of its version.
func withoutBuild(version string) string {
	version, _, _ = strings.Cut(version, "+")
	return version
}

// PinnedVersions returns the record whose resolved versions still apply. A new Up reads its markers again,
// unless it has the same BUILD_ID.
func (s *State) PinnedVersions() record.Record {
	if p := s.Plan; p.Up && (s.Stored.Key != p.Key || p.Key.Build == "") {
		return record.Record{}
	}
	return s.Stored
}

// Resolve finds the build that --kops-version or --kops-version-marker names.
func (k *Kops) Resolve(ctx context.Context) error {
	s, p := k.state, k.state.Plan
	request := release.Request{Spec: p.KopsSpec, Pinned: s.PinnedVersions().Kops, AllowFallback: p.AllowVersionFallback}
	if p.Up {
		request.NodeArch = p.Arch
	}
	build, err := s.Releases.Kops(ctx, request)
	if err != nil {
		return err
	}
	s.Update(func(rec *record.Record) { rec.Kops, rec.NodeupURL = build, "" })
	release.Announce(ctx, k.metadataKey(), build)
	return nil
}

// Install uses --kops-binary-path, or else downloads the build that Resolve found.
func (k *Kops) Install(ctx context.Context) error {
	path := k.state.Plan.KopsBinaryPath
	if path == "" {
		return k.download(ctx)
	}
	if err := k.usePath(ctx, path); err != nil {
		return fmt.Errorf("--kops-binary-path: %w", err)
	}
	return nil
}

func (k *Kops) download(ctx context.Context) error {
	s := k.state
	tools, err := InstallToolset(ctx, k.metadataKey(), s.Releases, s.Record().Kops, s.Plan.RunDir, k.Client().Env)
	if err != nil {
		return err
	}
	return k.Use(ctx, tools)
}

func (k *Kops) usePath(ctx context.Context, path string) error {
	tools, err := OpenToolset(ctx, path, k.Client().Env)
	if err != nil {
		return err
	}
	return k.Use(ctx, tools)
}

// named is the kops that the flags name, or "". Scripts pass one set of flags to every call, so it is also ""
// for a kops that an upgrade has replaced.
func (k *Kops) named() string {
	named := cmp.Or(k.state.Plan.KopsBinaryPath, k.state.Plan.KopsSpec)
	if k.state.Record().HasReplaced(named) {
		return ""
	}
	return named
}

// Require gets a kops for testing or validating the cluster. If the flags name one, it accepts no other.
func (k *Kops) Require(ctx context.Context) error {
	switch {
	case k.installed:
		return k.NamedErr
	case k.named() == "":
		return k.findUnnamed(ctx)
	}
	before := k.state.Record()
	k.NamedErr = k.installNamed(ctx)
	if k.NamedErr != nil {
		k.state.Update(func(rec *record.Record) { rec.Kops, rec.NodeupURL = before.Kops, before.NodeupURL })
	}
	return k.NamedErr
}

// FindAny gets a kops for Down or the dump. It falls back on another if the one that the flags name is not available.
func (k *Kops) FindAny(ctx context.Context) error {
	if k.installed {
		return nil
	}
	err := k.Require(ctx)
	if err == nil || k.named() == "" || k.findUnnamed(ctx) != nil {
		return err
	}
	klog.Warningf("using %s in place of %s: %s", k.state.Record().KopsPath, k.named(), step.OneLine(err.Error()))
	return nil
}

func (k *Kops) installNamed(ctx context.Context) error {
	switch p := k.state.Plan; {
	case p.KopsSpec != "":
		if err := k.Resolve(ctx); err != nil {
			return err
		}
	// The record's own binary keeps the record's base URL, unless the call has another.
	case p.KopsBinaryPath != k.state.Record().KopsPath || p.Environ.Get("KOPS_BASE_URL") != "":
		k.state.Update(func(rec *record.Record) { rec.Kops, rec.NodeupURL = release.Release{}, "" })
	}
	return k.Install(ctx)
}

// findUnnamed uses the record's binary, $KOPS or the kops on PATH, or else downloads the record's version.
// For an upgrade and after one, the download comes second, since the other two may well be the old kops.
func (k *Kops) findUnnamed(ctx context.Context) error {
	s, rec := k.state, k.state.Record()
	works := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil && k.usePath(ctx, path) == nil
	}
	download := sync.OnceValue(func() error { return k.download(ctx) })
	downloadsFirst := rec.Kops.Version != "" && (s.Plan.Upgrade.Wanted || rec.Upgrade.Begun())
	if works(rec.KopsPath) || downloadsFirst && download() == nil || works(s.Plan.Environ.Get("KOPS")) || works(s.Plan.Environ.LookPath("kops")) {
		return nil
	}
	if rec.Kops.Version != "" {
		return download()
	}
	return errors.New("no kops was given with --kops-version or --kops-binary-path, and none is on PATH")
}
