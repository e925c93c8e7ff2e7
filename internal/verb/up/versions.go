package up

import (
	"context"
	"errors"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/toolset/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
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
func (f preflight) checkNodeBinaries(ctx context.Context) error {
	s, rec := f.s, f.s.Record()
	base, err := s.Releases.FindKubelet(ctx, rec.Kubernetes, f.p.Arch)
	if err != nil {
		return err
	}
	// kops gets a plain version as it is, unless it would look for that in the wrong place.
	if s.Resolved.Kubernetes = base; release.IsVersion(s.Resolved.KubernetesSpec) && strings.HasPrefix(base, "https://dl.k8s.io/release/") {
		s.Resolved.Kubernetes = strings.TrimPrefix(rec.Kubernetes.Version, "v")
	}
	build := rec.Kops
	if build.BaseURL == "" {
		build = release.Release{Version: "KOPS_BASE_URL", BaseURL: strings.TrimRight(f.p.Environ.Get("KOPS_BASE_URL"), "/")}
	}
	// Without a URL, kops uses that of its own release. A gs:// URL may be readable only by the nodes, so it is not checked.
	if build.BaseURL == "" || strings.HasPrefix(build.BaseURL, "gs://") {
		return nil
	}
	// Machines that use their own credentials can read a bucket that is not public.
	if base, err = s.Releases.FindNodeup(ctx, build, f.p.Arch); err != nil && strings.HasPrefix(f.p.NodeupURL(rec), "gs://") {
		return step.Warn(err)
	}
	if err == nil && base != build.BaseURL {
		s.Update(func(rec *record.Record) { rec.NodeupURL = base })
	}
	return err
}

func (f preflight) testRequest() release.TestRequest {
	rec, request := f.s.Record(), f.p.Tests.Request()
	request.Pinned = []release.Release{rec.Tests, rec.Kubernetes}
	request.Cluster = func(context.Context) (string, error) { return rec.Kubernetes.BaseURL, nil }
	return request
}

func (f preflight) findTests(ctx context.Context) error {
	tests, err := f.s.Releases.FindTests(ctx, f.testRequest())
	if err != nil {
		return err
	}
	f.s.Update(func(rec *record.Record) { rec.Tests = tests })
	if warning := release.SkewWarning(tests.Version, f.s.Record().Kubernetes.Version); warning != "" {
		return step.Warn(errors.New(warning))
	}
	return nil
}

// downloadTests fills the cache for the tester, which tries again if this fails.
func (f preflight) downloadTests(ctx context.Context) error {
	_, err := f.s.Releases.FetchTests(ctx, f.testRequest(), f.p.RunDir)
	return step.Warn(err)
}
