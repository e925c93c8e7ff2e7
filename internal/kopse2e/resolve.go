package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

type resolver struct {
	kops, versionOnly, fallback bool
	dir                         string
	downloads                   release.UserFlags
}

type resolution struct {
	release.Release
	Warning string                  `json:"warning,omitempty"`
	Files   map[string]release.File `json:"files,omitempty"`
}

func resolveCommand(output *format) *cobra.Command {
	var r resolver
	cmd := &cobra.Command{
		Use:   "resolve [MARKER|VERSION]",
		Short: "Turn a marker, a version or the current cluster into a version and verified binaries",
		Example: `  kops-e2e resolve                   # kubectl, ginkgo and e2e.test for the current cluster
  kops-e2e resolve 1.34              # or stable, ci/latest.txt, or a marker's URL
  kops-e2e resolve --kops 1.36.2 -o json`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			console := progress.Open(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), os.Environ())
			var result resolution
			err := step.Do(step.WithTrace(cmd.Context(), console.Trace), "resolve", func(ctx context.Context) (err error) {
				result, err = r.resolve(ctx, strings.TrimSpace(strings.Join(args, "")))
				return err
			})
			console.Close()
			if err != nil {
				return err
			}
			result.Warning = result.Release.Warning()
			return output.print(cmd.OutOrStdout(), result, result.print)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.kops, "kops", false, "Resolve kops instead of Kubernetes.")
	flags.BoolVar(&r.versionOnly, "version-only", false, "Download nothing.")
	flags.BoolVar(&r.fallback, "allow-version-fallback", false, "Fall back to another build when the marker cannot be read, or names a build that is gone.")
	flags.StringVar(&r.dir, "dir", "", "Put the binaries in this directory. If not given, the paths are in the cache.")
	flags.StringArrayVar(&r.downloads.Mirrors, "mirror", nil, "FROM=TO: downloads beneath the URL FROM are also tried beneath TO. Repeatable.")
	flags.BoolVar(&r.downloads.AllowMissingChecksum, "allow-missing-checksum", false, "Accept a program that has no published checksum.")
	return cmd
}

func (r *resolver) resolve(ctx context.Context, spec string) (result resolution, err error) {
	env := environ.Env(os.Environ())
	client, err := release.NewUserClient(env, r.downloads)
	if err != nil {
		return result, err
	}
	dir, request := env.Path(r.dir), release.Request{Spec: spec, AllowFallback: r.fallback}
	if r.kops {
		if spec == "" {
			return result, errors.New("--kops needs a version, or a marker's URL")
		}
		result.Release, err = client.Kops(ctx, request)
		if err != nil || r.versionOnly {
			return result, err
		}
		file, err := client.FetchKops(ctx, result.Release, dir)
		result.Files = map[string]release.File{"kops": file}
		return result, err
	}

	request.Spec, err = kubernetesSpec(ctx, env, spec)
	if err != nil {
		return result, err
	}
	result.Release, err = client.Kubernetes(ctx, request)
	if spec == "" {
		result.Source = "the cluster's own version"
	}
	if err != nil || r.versionOnly {
		return result, err
	}
	// The build is already resolved. Passing it as the cluster's version keeps FetchTests from falling back to
	// another.
	tests, err := client.FetchTests(ctx, release.TestRequest{Cluster: func(context.Context) (string, error) { return result.BaseURL, nil }}, dir)
	result.Files = map[string]release.File{"kubectl": tests.Kubectl, "ginkgo": tests.Ginkgo, "e2e.test": tests.E2E}
	return result, err
}

// kubernetesSpec expands the argument: "" to the current cluster's version, and a marker's name to its dl.k8s.io URL.
func kubernetesSpec(ctx context.Context, env environ.Env, spec string) (string, error) {
	switch {
	case spec == "":
		cluster, err := target.Open(env)
		if err != nil {
			return "", err
		}
		return cluster.Version(ctx)
	case path.Ext(spec) != ".txt" || strings.Contains(spec, "://"):
		return spec, nil
	case path.IsAbs(spec) || strings.HasPrefix(spec, "."):
		return "file://" + env.Path(spec), nil
	case !strings.Contains(spec, "/"):
		spec = "release/" + spec
	}
	return "https://dl.k8s.io/" + spec, nil
}

func (r resolution) print(w io.Writer) {
	fmt.Fprintf(w, "%-9s %s (%s)\n", "version", r.Version, r.Source)
	if r.Warning != "" {
		fmt.Fprintf(w, "%-9s %s\n", "warning", r.Warning)
	}
	for _, name := range []string{"kops", "kubectl", "ginkgo", "e2e.test"} {
		if file, ok := r.Files[name]; ok {
			fmt.Fprintf(w, "%-9s %s\n%9s from %s\n", name, file.Path, "", file.Source)
		}
	}
}
