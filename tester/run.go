package tester

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// ginkgoStopWait is shorter than the time that the deployer gives the tester.
const ginkgoStopWait = 20 * time.Second

// A suite is all that one run of Ginkgo is made from.
type suite struct {
	options           *testflags.Options
	cluster           facts
	binaries          release.Tests
	ginkgo1, colour   bool
	artifacts, runDir string
}

func run(ctx context.Context, options *testflags.Options, env environ.Env, console *progress.Console) error {
	s := suite{
		options: options, colour: console.Colour,
		artifacts: env.Path(cmp.Or(env.Get("ARTIFACTS"), "_artifacts")), runDir: env.Path(cmp.Or(env.Get("KUBETEST2_RUN_DIR"), "_rundir")),
	}
	cluster, err := target.Open(env)
	if err != nil {
		return err
	}
	err = step.Do(ctx, "Prepare tests", func(ctx context.Context) error {
		return step.Run(ctx,
			step.Step{Name: "read cluster", Do: func(ctx context.Context) (err error) { s.cluster, err = readFacts(ctx, cluster); return err }},
			step.Step{Name: "get binaries", Do: func(ctx context.Context) error { return s.getBinaries(ctx, cluster, env) }})
	})
	step.Note(ctx, "tester-version", buildinfo.Version())
	step.Note(ctx, "job-version", s.binaries.Release.Version)
	if _, noteErr := report.Note(s.artifacts, console.Journal.Facts()); noteErr != nil {
		klog.Warning(noteErr)
	}
	if err != nil {
		return err
	}

	driver, err := writeStorageDriver(s.cluster, s.runDir)
	if err != nil {
		return err
	}
	// As the deployer does: kops, which some tests run, would misread it.
	if err := os.Unsetenv("AZURE_STORAGE_ACCOUNT"); err != nil {
		return err
	}
	ginkgo := proc.Command{Path: s.binaries.Ginkgo.Path, Args: s.ginkgoArgs(driver), Env: environ.Env(options.Env), StopWait: ginkgoStopWait}
	ginkgo.Stdout, ginkgo.Stderr = step.Output(ctx)
	klog.Info("$ ", ginkgo)
	if err := ginkgo.Run(ctx); err != nil {
		// Its command line and its output are just above.
		if code := proc.ExitCode(err); code > 0 {
			return fmt.Errorf("ginkgo exited with status %d; the reports are in %s", code, filepath.Join(s.artifacts, "junit_*.xml"))
		}
		return fmt.Errorf("running ginkgo: %w", err)
	}
	return nil
}
