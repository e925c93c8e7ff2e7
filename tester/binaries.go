package tester

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (s *suite) getBinaries(ctx context.Context, cluster *target.Cluster, env environ.Env) (err error) {
	switch {
	case s.options.UseBuiltBinaries:
		s.binaries, err = localBinaries(environ.Env{"PATH=" + s.runDir}, "--use-built-binaries: %s is not in "+s.runDir+"; build it with --build --build-kubernetes and the same --run-id")
	case s.options.UseBinariesFromPath:
		s.binaries, err = localBinaries(env, "--use-binaries-from-path: %s is not on PATH; install it, or leave the flag out")
	default:
		s.binaries, err = s.download(ctx, cluster, env)
	}
	if err != nil {
		return err
	}
	ctx, cancel := poll.Within(ctx, time.Minute)
	defer cancel()
	version, err := proc.Command{Path: s.binaries.Ginkgo.Path, Args: []string{"version"}}.Output(ctx)
	s.ginkgo1 = bytes.Contains(version, []byte("Version 1."))
	return err
}

func localBinaries(env environ.Env, missing string) (release.Tests, error) {
	var tests release.Tests
	for _, binary := range []struct {
		name string
		file *release.File
	}{{"ginkgo", &tests.Ginkgo}, {"e2e.test", &tests.E2E}, {"kubectl", &tests.Kubectl}} {
		binary.file.Path = env.LookPath(binary.name)
		if binary.file.Path == "" {
			return tests, fmt.Errorf(missing, binary.name)
		}
	}
	return tests, nil
}

func (s *suite) download(ctx context.Context, cluster *target.Cluster, env environ.Env) (release.Tests, error) {
	client, err := release.NewUserClient(env, release.UserFlags{AllowMissingChecksum: s.options.AllowMissingChecksum})
	if err != nil {
		return release.Tests{}, err
	}
	request := s.options.Request()
	request.Pinned = []release.Release{cluster.Record.Tests, cluster.Record.Kubernetes}
	request.Cluster = cluster.Version
	tests, err := client.FetchTests(ctx, request, s.runDir)
	if err != nil {
		return tests, err
	}
	release.Announce(ctx, "test-package", tests.Release)
	release.AnnounceFile(ctx, "e2e.test", tests.E2E)
	release.AnnounceFile(ctx, "kubectl", tests.Kubectl)
	cluster.PinTests(ctx, tests.Release)
	return tests, nil
}
