package deployer

import (
	"cmp"
	"context"
	"errors"

	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (u *up) resolveKubernetes(ctx context.Context) error {
	s := u.s
	build, err := s.Releases.Kubernetes(ctx, release.Request{
		Spec: s.Resolved.KubernetesSpec, Pinned: s.PinnedVersions().Kubernetes, AllowFallback: u.p.AllowVersionFallback, NodeArch: u.p.Arch,
	})
	if err != nil {
		return err
	}
	release.Announce(ctx, "kubernetes", build)
	s.Update(func(rec *record.Record) { rec.Kubernetes = build })
	return nil
}

func (u *up) checkVersions(context.Context) error {
	return u.p.CheckKubernetesAge(u.s.Kops.Client().Version, u.s.Record().Kubernetes.Version)
}

// checkNodeBinaries checks that the machines will find what they download, and chooses the URLs that kops gives them.
func (u *up) checkNodeBinaries(ctx context.Context) (err error) {
	s, rec := u.s, u.s.Record()
	s.Resolved.Kubernetes, err = kubernetesForNodes(ctx, s, s.Resolved.KubernetesSpec, rec.Kubernetes, u.p.Arch)
	if err != nil {
		return err
	}
	url, err := kopsForNodes(ctx, s, rec.Kops, u.p.Arch)
	s.Update(func(rec *record.Record) { rec.NodeupURL = url })
	return err
}

// testedKubernetes is the version that the cluster has when the tests run.
func (u *up) testedKubernetes() release.Release {
	return cmp.Or(u.s.Target.Kubernetes, u.s.Record().Kubernetes)
}

func (u *up) testRequest() release.TestRequest {
	rec, request := u.s.Record(), u.p.Tests.Request()
	request.Pinned = []release.Release{rec.Tests, u.testedKubernetes(), rec.Kubernetes}
	request.Cluster = func(context.Context) (string, error) { return u.testedKubernetes().BaseURL, nil }
	return request
}

func (u *up) findTests(ctx context.Context) error {
	tests, err := u.s.Releases.FindTests(ctx, u.testRequest())
	if err != nil {
		return err
	}
	u.s.Update(func(rec *record.Record) { rec.Tests = tests })
	if warning := release.SkewWarning(tests.Version, u.testedKubernetes().Version); warning != "" {
		return step.Warn(errors.New(warning))
	}
	return nil
}

// downloadTests fills the cache for the tester, which tries again if this fails.
func (u *up) downloadTests(ctx context.Context) error {
	_, err := u.s.Releases.FetchTests(ctx, u.testRequest(), u.p.RunDir)
	return step.Warn(err)
}

func (u *up) verify(ctx context.Context) error { return kubeconfig.Verify(ctx, u.s) }
