package tools

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// probeLimit bounds the request that tells whether the published kops can be reached.
const probeLimit = 5 * time.Second

func buildKops(ctx context.Context, dir string) error {
	if err := inModule(ctx, dir, []string{"install", strip, "k8s.io/kops/cmd/kops@v" + KopsVersion}); err != nil {
		return err
	}
	return writeChecksum(filepath.Join(dir, "kops"))
}

// publishedKops returns the tool that downloads the kops of a version or a base URL, and runs build only if that fails.
func publishedKops(spec string, build tool, progress io.Writer) tool {
	return tool{build.name, "from its published binary, under a minute on a fast network", func(ctx context.Context, dir string) error {
		err := fetchKops(ctx, spec, dir)
		if err == nil || ctx.Err() != nil {
			return err
		}
		fmt.Fprintf(progress, "sandbox: %s: the published binary cannot be used: %v\nsandbox: %[1]s: building it from source instead, %[3]s\n", build.name, err, build.cost)
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		return build.install(ctx, dir)
	}}
}

// fetchKops accepts only a binary with a published checksum.
func fetchKops(ctx context.Context, spec, dir string) error {
	scratch := filepath.Join(dir, "download")
	defer os.RemoveAll(scratch)
	client := release.NewClient(release.Options{CacheDir: scratch})
	probe, cancel := poll.Within(ctx, probeLimit)
	defer cancel()
	r, err := client.Kops(probe, release.Request{Spec: spec})
	if err != nil {
		return err
	}
	// This tells within the probe's time whether the host answers.
	if _, err := client.Checksum(probe, r.BaseURL+"/"+runtime.GOOS+"/"+runtime.GOARCH+"/kops"); err != nil {
		return fmt.Errorf("asking for its checksum: %w", err)
	}
	file, err := client.FetchKops(ctx, r, dir)
	if err != nil {
		return err
	}
	return writeChecksum(file.Path)
}
