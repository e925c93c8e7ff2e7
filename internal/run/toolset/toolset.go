// Package toolset installs a kops. It changes no global state, so a run can hold several versions.
package toolset

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/run/toolset/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A Toolset is a kops that is ready to run.
type Toolset struct {
	Path    string
	Version kops.Version
	// Build is zero for a binary that was given by its path.
	Build release.Release
}

// Open asks the binary at path for its version. env is added to its environment.
func Open(ctx context.Context, path string, env environ.Env) (Toolset, error) {
	version, err := kops.Client{Path: path, Env: env}.ReadVersion(ctx)
	return Toolset{Path: path, Version: version}, err
}

// Install downloads a build into dir, and opens it. Each version needs its own dir. key names it in the metadata.
func Install(ctx context.Context, key string, releases *release.Client, build release.Release, dir string, env environ.Env) (Toolset, error) {
	file, err := releases.FetchKops(ctx, build, dir)
	if err != nil {
		return Toolset{}, err
	}
	downloads.AnnounceFile(ctx, key, file)
	tools, err := Open(ctx, file.Path, env)
	tools.Build = build
	return tools, err
}
