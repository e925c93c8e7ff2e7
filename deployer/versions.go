package deployer

import (
	"context"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// pins returns the record whose versions still hold. A new Up reads its markers
// afresh, unless it belongs to the same build.
func (r *run) pins() record.Record {
	if r.up && (r.earlier.Key != r.key || r.key.Build == "") {
		return record.Record{}
	}
	return r.earlier
}

func (r *run) resolveKubernetes(ctx context.Context) error {
	resolved, err := r.releases.Kubernetes(ctx, release.Request{Spec: r.KubernetesVersion, Pinned: r.pins().Kubernetes, AllowFallback: r.AllowVersionFallback})
	if err != nil {
		return err
	}
	downloads.Announce(ctx, "kubernetes", resolved)
	r.change(func(rec *record.Record) { rec.Kubernetes = resolved })
	return nil
}

// checkNodeBinaries makes sure that the machines will find what they download, and tells kops where.
func (r *run) checkNodeBinaries(ctx context.Context) error {
	rec := r.current()
	base, err := r.releases.FindKubelet(ctx, rec.Kubernetes, r.arch)
	if err != nil {
		return err
	}
	// A plain version goes to kops as it is, unless kops would look for it in the wrong place.
	if r.found.kubernetes = base; release.IsVersion(r.KubernetesVersion) && strings.HasPrefix(base, "https://dl.k8s.io/release/") {
		r.found.kubernetes = strings.TrimPrefix(rec.Kubernetes.Version, "v")
	}
	build := rec.Kops
	if build.BaseURL == "" {
		build = release.Release{Version: "KOPS_BASE_URL", BaseURL: strings.TrimRight(r.env.Get("KOPS_BASE_URL"), "/")}
	}
	// With no URL, kops knows where its own release lies. A gs:// one may be for the machines' eyes only.
	if build.BaseURL == "" || strings.HasPrefix(build.BaseURL, "gs://") {
		return nil
	}
	// GCE's machines may read a bucket that is closed to the public.
	if base, err = r.releases.FindNodeup(ctx, build, r.arch); err != nil && strings.HasPrefix(r.nodeupURL(rec), "gs://") {
		return step.Warn(err)
	}
	if err == nil && base != build.BaseURL {
		r.change(func(rec *record.Record) { rec.NodeupURL = base })
	}
	return err
}

func (p *plan) downloadsTests() bool { return p.tests != nil && p.tests.Downloads() }

func (r *run) testRequest() release.TestRequest {
	rec := r.current()
	request := r.tests.Request()
	request.Pinned = []release.Release{rec.Tests, rec.Kubernetes}
	request.Cluster = func(context.Context) (string, error) { return rec.Kubernetes.BaseURL, nil }
	return request
}

func (r *run) findTests(ctx context.Context) error {
	resolved, err := r.releases.FindTests(ctx, r.testRequest())
	if err != nil {
		return err
	}
	r.change(func(rec *record.Record) { rec.Tests = resolved })
	return nil
}

// downloadTests fills the cache for the tester, which tries again if this fails.
func (r *run) downloadTests(ctx context.Context) error {
	_, err := r.releases.FetchTests(ctx, r.testRequest(), r.runDir)
	return step.Warn(err)
}
