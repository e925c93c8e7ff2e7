package run

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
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

// OpenToolset asks the binary at path for its version. env is added to its environment.
func OpenToolset(ctx context.Context, path string, env environ.Env) (Toolset, error) {
	version, err := kops.Client{Path: path, Env: env}.ReadVersion(ctx)
	return Toolset{Path: path, Version: version}, err
}

// InstallToolset downloads a build into dir, and opens it. Each version needs its own dir. key names it in the metadata.
func InstallToolset(ctx context.Context, key string, releases *release.Client, build release.Release, dir string, env environ.Env) (Toolset, error) {
	file, err := releases.FetchKops(ctx, build, dir)
	if err != nil {
		return Toolset{}, err
	}
	release.AnnounceFile(ctx, key, file)
	tools, err := OpenToolset(ctx, file.Path, env)
	tools.Build = build
	return tools, err
}
