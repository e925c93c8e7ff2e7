package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A suite is all that one run of Ginkgo is made from.
type suite struct {
	options           *testflags.Options
	cluster           facts
	allowed           allowance
	binaries          release.Tests
	ginkgo1, colour   bool
	artifacts, runDir string
	// failed is the last call's list under --rerun-failed, and rerun has a pattern for each of its tests.
	failed testresults.FailedList
	rerun  []string
}

func run(ctx context.Context, options *testflags.Options, env environ.Env, console *progress.Console) error {
	s := suite{
		options: options, colour: console.Colour,
		artifacts: env.Path(cmp.Or(env.Get("ARTIFACTS"), "_artifacts")), runDir: env.Path(cmp.Or(env.Get("KUBETEST2_RUN_DIR"), "_rundir")),
	}
	if options.RerunFailed {
		last, err := testresults.ReadFailed(s.artifacts)
		if errors.Is(err, testresults.ErrNoneFailed) && options.AllowNoTests {
			klog.Info("--rerun-failed: ", err)
			return nil
		}
		if err != nil {
			return fmt.Errorf("--rerun-failed: %w", err)
		}
		s.failed, s.rerun = last, last.Patterns()
	}
	// As the deployer does: kops would misread it.
	if err := os.Unsetenv("AZURE_STORAGE_ACCOUNT"); err != nil {
		return err
	}
	cluster, err := target.Open(env)
	if err != nil {
		return err
	}
	s.allowed, err = readAllowance(ctx, cluster, env)
	if err != nil {
		return err
	}
	err = step.Do(ctx, "Prepare tests", func(ctx context.Context) error {
		return step.Run(ctx,
			step.Step{Name: "read cluster", Do: func(ctx context.Context) (err error) { s.cluster, err = readFacts(ctx, cluster); return err }},
			step.Step{Name: "check server version", Do: func(ctx context.Context) error { return cluster.Verify(ctx, target.Expectation{}) }},
			step.Step{Name: "get binaries", Do: func(ctx context.Context) error { return s.getBinaries(ctx, cluster, env) }})
	})
	if warning := release.SkewWarning(s.binaries.Release.Version, s.cluster.kubernetes); warning != "" {
		klog.Warning(warning)
		step.SetMetadata(ctx, "test-package-skew-warning", warning)
	}
	step.SetMetadata(ctx, "tester-version", buildinfo.Version())
	step.SetMetadata(ctx, "job-version", s.binaries.Release.Version)
	if _, noteErr := report.MergeMetadata(s.artifacts, console.Trace.Metadata()); noteErr != nil {
		klog.Warning(noteErr)
	}
	if err != nil {
		return err
	}

	driver, err := writeStorageDriver(s.cluster, s.runDir)
	if err != nil {
		return err
	}
	return s.runGinkgo(ctx, driver, env)
}
