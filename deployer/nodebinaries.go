package deployer

import (
	"context"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// kubernetesForNodes checks the kubelet of the build that spec resolved to. It returns the version or the URL to give kops.
func kubernetesForNodes(ctx context.Context, s *run.State, spec string, build release.Release, arch string) (string, error) {
	base, err := s.Releases.FindKubelet(ctx, build, arch)
	// kops gets a plain version as it is, unless it would look for that in the wrong place.
	isPlain := release.IsVersion(spec) || release.IsAlias(spec)
	if err == nil && isPlain && strings.HasPrefix(base, "https://dl.k8s.io/release/") {
		return strings.TrimPrefix(build.Version, "v"), nil
	}
	return base, err
}

// kopsForNodes checks nodeup of a build, or of KOPS_BASE_URL if build is zero. It returns the base URL that machines get
// if that is not the build's own: the variable's, or a mirror's. The error may be a step.Warn.
func kopsForNodes(ctx context.Context, s *run.State, build release.Release, arch string) (url string, err error) {
	if build.BaseURL == "" {
		url = s.Plan.Environ.Get("KOPS_BASE_URL")
		build = release.Release{Version: "KOPS_BASE_URL", BaseURL: strings.TrimRight(url, "/")}
	}
	// Without a URL, kops uses that of its own release. A gs:// URL may be readable only by the nodes, so it is not checked.
	if build.BaseURL == "" || strings.HasPrefix(build.BaseURL, "gs://") {
		return url, nil
	}
	base, err := s.Releases.FindNodeup(ctx, build, arch)
	// Machines that use their own credentials can read a bucket that is not public.
	if err != nil && strings.HasPrefix(s.Plan.NodeupURL(record.Record{Kops: build}), "gs://") {
		return url, step.Warn(err)
	}
	if err != nil || base == build.BaseURL {
		return url, err
	}
	return base, nil
}
