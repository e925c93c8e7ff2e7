package up

import (
	"cmp"
	"context"
	"errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/toolset/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/verb/nodebinaries"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (f preflight) resolveKubernetes(ctx context.Context) error {
	s := f.s
	build, err := s.Releases.Kubernetes(ctx, release.Request{
		Spec: s.Resolved.KubernetesSpec, Pinned: s.PinnedVersions().Kubernetes, AllowFallback: f.p.AllowVersionFallback, NodeArch: f.p.Arch,
	})
	if err != nil {
		return err
	}
	downloads.Announce(ctx, "kubernetes", build)
	s.Update(func(rec *record.Record) { rec.Kubernetes = build })
	return nil
}

func (f preflight) checkVersions(context.Context) error {
	return f.p.CheckKubernetesAge(f.s.Kops.Client().Version, f.s.Record().Kubernetes.Version)
}

// checkNodeBinaries checks that the machines will find what they download, and chooses the URLs that kops gives them.
func (f preflight) checkNodeBinaries(ctx context.Context) (err error) {
	s, rec := f.s, f.s.Record()
	if s.Resolved.Kubernetes, err = nodebinaries.Kubernetes(ctx, s, s.Resolved.KubernetesSpec, rec.Kubernetes, f.p.Arch); err != nil {
		return err
	}
	url, err := nodebinaries.Kops(ctx, s, rec.Kops, f.p.Arch)
	s.Update(func(rec *record.Record) { rec.NodeupURL = url })
	return err
}

// testedKubernetes is the version that the cluster has when the tests run.
func (f preflight) testedKubernetes() release.Release {
	return cmp.Or(f.s.Target.Kubernetes, f.s.Record().Kubernetes)
}

func (f preflight) testRequest() release.TestRequest {
	rec, request := f.s.Record(), f.p.Tests.Request()
	request.Pinned = []release.Release{rec.Tests, f.testedKubernetes(), rec.Kubernetes}
	request.Cluster = func(context.Context) (string, error) { return f.testedKubernetes().BaseURL, nil }
	return request
}

func (f preflight) findTests(ctx context.Context) error {
	tests, err := f.s.Releases.FindTests(ctx, f.testRequest())
	if err != nil {
		return err
	}
	f.s.Update(func(rec *record.Record) { rec.Tests = tests })
	if warning := release.SkewWarning(tests.Version, f.testedKubernetes().Version); warning != "" {
		return step.Warn(errors.New(warning))
	}
	return nil
}

// downloadTests fills the cache for the tester, which tries again if this fails.
func (f preflight) downloadTests(ctx context.Context) error {
	_, err := f.s.Releases.FetchTests(ctx, f.testRequest(), f.p.RunDir)
	return step.Warn(err)
}

func (c creation) verify(ctx context.Context) error { return kubeconfig.Verify(ctx, c.s) }
