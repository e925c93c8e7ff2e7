package deployer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/prow"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Build builds kops or Kubernetes from a checkout, and stages the result where machines can download it.
var Build = Verb{
	Name:   "Build",
	Wanted: func(p *plan.Plan) bool { return p.Build },
	Run:    creating(func(ctx context.Context, s *run.State) error { return newBuild(s).run(ctx) }),
	Steps:  func(s *run.State) []step.Step { return newBuild(s).steps() },
	Remark: func(s *run.State) string { return "staged in " + newBuild(s).stage },
}

type build struct {
	s *run.State
	p *plan.Plan
	// root is the checkout.
	root string
	// stage is the URL that the build is uploaded to. It holds a placeholder until prepareStaging has run.
	stage string
}

func newBuild(s *run.State) *build {
	b := &build{s: s, p: s.Plan, root: s.Plan.KopsCheckout}
	if b.p.BuildKubernetes {
		b.root = b.p.InGOPATH("kubernetes")
	}
	b.stage, _ = b.stageLocation("<commit>")
	return b
}

func (b *build) run(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(b.root, "Makefile")); err != nil {
		return fmt.Errorf("--build needs a checkout; set --kops-root for kops, or GOPATH: %w", err)
	}
	return step.Run(ctx, b.steps()...)
}

func (b *build) steps() []step.Step {
	return []step.Step{
		{Name: "lease project", Do: b.s.Lease.Acquire, Omit: !b.p.Leases},
		{Name: "prepare staging", Do: b.prepareStaging, After: []string{"lease project"}},
		{
			Name: "make", Do: b.make, After: []string{"prepare staging"},
			Commands: func() []string { return []string{b.makeCommand().String()} },
		},
		{Name: "take kops", Do: b.useBuiltKops, After: []string{"make"}, Omit: b.p.BuildKubernetes},
		{Name: "stage Kubernetes", Do: b.stageKubernetes, After: []string{"make"}, Omit: !b.p.BuildKubernetes},
	}
}

func (b *build) platform() string { return cmp.Or(b.p.TargetBuildArch, "linux/amd64") }

func (b *build) make(ctx context.Context) error {
	command := b.makeCommand()
	command.Base = b.s.Environ()
	return runBuild(ctx, command)
}

func (b *build) makeCommand() proc.Command {
	if b.p.BuildKubernetes {
		return kubernetesMake(b.root, b.platform())
	}
	return kopsMake(b.root, b.stage)
}

// stageLocation returns where a build goes, and whether the run creates that bucket. commit is the checkout's.
func (b *build) stageLocation(commit string) (url string, own bool) {
	switch given := cmp.Or(b.p.StageLocation, b.p.Environ.Get("KOPS_STAGING_BUCKET")); {
	case given != "":
		return "gs://" + strings.TrimPrefix(given, "gs://"), false
	case b.p.Leases:
		return b.s.Resolved.Stores.Staging.URL, true
	}
	return "gs://k8s-staging-kops/pulls/" + b.p.Key.Job + "/pull-" + cmp.Or(b.p.Environ.Get("PULL_PULL_SHA"), commit), false
}

func (b *build) prepareStaging(ctx context.Context) error {
	commit, gitErr := proc.Command{Path: "git", Args: []string{"rev-parse", "--short", "HEAD"}, Dir: b.root}.Output(ctx)
	var own bool
	b.stage, own = b.stageLocation(strings.TrimSpace(string(commit)))
	if strings.HasSuffix(b.stage, "/pull-") {
		return fmt.Errorf("the commit is unknown; give --stage-location or PULL_PULL_SHA: %w", gitErr)
	}
	if !own {
		return nil
	}
	err := b.avoidTakenStaging(ctx)
	if err != nil {
		return err
	}
	err = b.s.Lease.ReserveStaging(b.stage)
	if err != nil {
		return err
	}
	// A project's policy may refuse a bucket outside the cluster's region.
	if b.s.Record().Region == "" {
		if err := b.s.PickZones(ctx); err != nil {
			return err
		}
	}
	cluster := b.s.Cluster()
	cluster.RunInfo = b.s.Resolved.RunInfo
	return b.p.Cloud.CreateStore(ctx, b.s.Resolved.Stores.Staging, cluster)
}

// avoidTakenStaging gives the staging bucket another name if its own is taken. A later Build of the run keeps that name.
func (b *build) avoidTakenStaging(ctx context.Context) error {
	s := b.s
	isFree := s.Capabilities().StoreIsFree
	if isFree == nil {
		return nil
	}
	free, err := isFree(ctx, b.stage)
	if free || err != nil {
		return err
	}
	reserved, stagedFor := s.Lease.Staging()
	if stagedFor == b.p.Name && reserved != b.stage {
		b.stage = reserved
	} else {
		info := s.Resolved.RunInfo
		info.Buckets += "-" + b.p.Nonce
		b.stage = b.p.Stores(info, s.Project()).Staging.URL
	}
	s.Resolved.Stores.Staging.URL = b.stage
	return nil
}

func (b *build) useBuiltKops(ctx context.Context) error {
	url, err := kopsBaseURL(b.root)
	if err != nil {
		return err
	}
	built := release.Release{Version: filepath.Base(url), BaseURL: url, Source: "built from " + b.root}
	if err := b.checkStaged(ctx, built); err != nil {
		return err
	}
	if b.p.Upgrade.UsesBuild {
		release.Announce(ctx, "upgrade-kops", built)
		b.s.Target.Kops.Build = built
		return nil
	}
	release.Announce(ctx, "kops", built)
	b.s.Update(func(rec *record.Record) { rec.Kops = built })
	return nil
}

// checkStaged fails if machines would download an earlier build. kops' Makefile never overwrites a staged file,
// and only under Prow does each change of the source have its own version.
func (b *build) checkStaged(ctx context.Context, built release.Release) error {
	if _, inProw := prow.ReadLimits(b.p.Environ); inProw {
		return nil
	}
	sums, err := kopsChecksums(b.root, built.Version)
	if err != nil {
		return err
	}
	for _, file := range slices.Sorted(maps.Keys(sums)) {
		url := built.BaseURL + "/" + file
		staged, err := b.s.Releases.Checksum(ctx, url)
		if err != nil {
			return fmt.Errorf("checking that %s is from this build: %w", url, err)
		}
		if staged != "" && staged != sums[file] {
			return fmt.Errorf("%s is from an earlier build of this version, and kops' Makefile does not overwrite it: give a new --stage-location", url)
		}
	}
	return nil
}

func (b *build) stageKubernetes(ctx context.Context) error {
	url, err := stageKubernetes(ctx, b.root, b.platform(), b.stage)
	if err != nil {
		return err
	}
	if b.p.KubernetesVersion != "" && b.p.Up {
		klog.Infof("the cluster gets the Kubernetes that was built, and not %s", b.p.KubernetesVersion)
	}
	b.s.Resolved.KubernetesSpec = release.Current(url)
	missing, err := copyTestBinaries(b.root, b.p.RunDir)
	if len(missing) > 0 {
		klog.Warningf("the build has no %s for this machine, which --use-built-binaries would need", strings.Join(missing, ", "))
	}
	return err
}
