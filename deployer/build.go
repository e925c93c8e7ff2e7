package deployer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/checkout"
	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (p *plan) buildsKops() bool       { return p.build && !p.BuildKubernetes }
func (p *plan) buildsKubernetes() bool { return p.build && p.BuildKubernetes }

func (p *plan) inGOPATH(repository string) string {
	gopath := filepath.SplitList(cmp.Or(p.env.Get("GOPATH"), "~/go"))[0]
	return filepath.Join(p.env.Path(gopath), "src", "k8s.io", repository)
}

// kopsRoot is the kops checkout, or "" if the job has none.
func (p *plan) kopsRoot() string {
	if p.KopsRoot == "" && p.buildsKops() {
		return p.inGOPATH("kops")
	}
	return p.KopsRoot
}

func (p *plan) buildRoot() string {
	if p.BuildKubernetes {
		return p.inGOPATH("kubernetes")
	}
	return p.kopsRoot()
}

func (p *plan) platform() string { return cmp.Or(p.TargetBuildArch, "linux/amd64") }

func (p *plan) makeCommand(stage string) proc.Command {
	if p.BuildKubernetes {
		return checkout.KubernetesMake(p.buildRoot(), p.platform())
	}
	return checkout.KopsMake(p.buildRoot(), stage)
}

// stageLocation is where a build goes, and whether the run makes that bucket. commit is the checkout's.
func (p *plan) stageLocation(commit string) (url string, own bool) {
	switch given := cmp.Or(p.StageLocation, p.env.Get("KOPS_STAGING_BUCKET")); {
	case given != "":
		return "gs://" + strings.TrimPrefix(given, "gs://"), false
	case p.leases():
		return p.gce.Staging().URL, true
	}
	return "gs://k8s-staging-kops/pulls/" + p.key.Job + "/pull-" + cmp.Or(p.env.Get("PULL_PULL_SHA"), commit), false
}

func (r *run) buildAndStage(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(r.buildRoot(), "Makefile")); err != nil {
		return fmt.Errorf("--build needs a checkout; set --kops-root for kops, or GOPATH: %w", err)
	}
	var stage string
	return step.Run(ctx,
		step.Step{Name: "lease project", Do: r.lease, Omit: !r.leases()},
		step.Step{Name: "prepare staging", Do: func(ctx context.Context) (err error) { stage, err = r.prepareStaging(ctx); return err }, After: []string{"lease project"}},
		step.Step{Name: "make", Do: func(ctx context.Context) error { return checkout.Run(ctx, r.makeCommand(stage)) }, After: []string{"prepare staging"}},
		step.Step{Name: "take kops", Do: r.takeBuiltKops, After: []string{"make"}, Omit: r.BuildKubernetes},
		step.Step{Name: "stage Kubernetes", Do: func(ctx context.Context) error { return r.stageKubernetes(ctx, stage) }, After: []string{"make"}, Omit: !r.BuildKubernetes},
	)
}

func (r *run) prepareStaging(ctx context.Context) (string, error) {
	commit, gitErr := proc.Command{Path: "git", Args: []string{"rev-parse", "--short", "HEAD"}, Dir: r.buildRoot()}.Output(ctx)
	url, own := r.stageLocation(strings.TrimSpace(string(commit)))
	if strings.HasSuffix(url, "/pull-") {
		return "", fmt.Errorf("the commit is unknown; give --stage-location or PULL_PULL_SHA: %w", gitErr)
	}
	if !own {
		return url, nil
	}
	r.holdings.Staging, r.holdings.StagedFor = url, r.name
	if err := r.records.SetHoldings(r.key, r.holdings); err != nil {
		return "", err
	}
	cluster := r.cluster()
	cluster.Stamp = r.stamp
	return url, r.cloud.CreateStore(ctx, r.gce.Staging(), cluster)
}

func (r *run) takeBuiltKops(ctx context.Context) error {
	url, err := checkout.KopsBaseURL(r.kopsRoot())
	if err != nil {
		return err
	}
	built := release.Release{Version: filepath.Base(url), BaseURL: url, Source: "built from " + r.kopsRoot()}
	downloads.Announce(ctx, "kops", built)
	r.change(func(rec *record.Record) { rec.Kops = built })
	if !r.up {
		return r.export()
	}
	return nil
}

func (r *run) stageKubernetes(ctx context.Context, stage string) error {
	url, err := checkout.StageKubernetes(ctx, r.buildRoot(), r.platform(), stage)
	if err != nil {
		return err
	}
	r.KubernetesVersion = cmp.Or(r.KubernetesVersion, release.Current(url))
	missing, err := checkout.CopyTestBinaries(r.buildRoot(), r.runDir)
	if len(missing) > 0 {
		klog.Warningf("the build has no %s for this machine, which --use-built-binaries would need", strings.Join(missing, ", "))
	}
	return err
}
