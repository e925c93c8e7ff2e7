package deployer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// kopsMake is the command that builds kops and uploads it to stage, a gs:// URL.
func kopsMake(root, stage string) proc.Command {
	return proc.Command{Path: "make", Args: []string{"gcs-publish-ci"}, Dir: root, Env: []string{"GCS_LOCATION=" + strings.TrimRight(stage, "/") + "/"}}
}

// kubernetesMake is the command that builds Kubernetes' release for a platform, such as linux/amd64.
func kubernetesMake(root, platform string) proc.Command {
	return proc.Command{Path: "make", Args: []string{"quick-release", "KUBE_BUILD_PLATFORMS=" + platform}, Dir: root}
}

// runBuild runs a build with its output in the job's log.
func runBuild(ctx context.Context, command proc.Command) error {
	command.Stdout, command.Stderr = step.Output(ctx)
	return command.RunContained(ctx)
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	line := logs.DecodeBytes(data)
	if err == nil && line == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", fmt.Errorf("reading what the build made: %w", err)
	}
	return line, nil
}

// kopsBaseURL returns where a build was staged, and writes that where kops' scenario scripts look for it.
func kopsBaseURL(root string) (string, error) {
	url, err := readLine(filepath.Join(root, ".build", "upload", "latest-ci.txt"))
	if err != nil {
		return "", err
	}
	// kops' Makefile puts a slash after GCS_LOCATION, which ends in one. To GCS that is another object's name.
	if scheme, rest, ok := strings.Cut(url, "://"); ok && !strings.HasPrefix(rest, "/") {
		url = scheme + "://" + path.Clean(rest)
	}
	return url, safefile.Write(filepath.Join(root, ".kubetest2", "kops-base-url"), []byte(url), 0o644)
}

// kopsChecksums returns the SHA-256 of each Linux program of a build, by its path below the base URL.
func kopsChecksums(root, version string) (map[string]string, error) {
	dir := filepath.Join(root, ".build", "upload", "kops", version)
	files, _ := fs.Glob(os.DirFS(dir), "linux/*/*.sha256") // The pattern is valid.
	sums := map[string]string{}
	for _, file := range files {
		line, err := readLine(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
		sums[strings.TrimSuffix(file, ".sha256")] = strings.Fields(line)[0]
	}
	return sums, nil
}

// stageKubernetes uploads a build in the layout of Kubernetes' releases, which
// has no make target for that, and returns the gs:// URL of the build.
func stageKubernetes(ctx context.Context, root, platform, stage string) (string, error) {
	output := os.DirFS(filepath.Join(root, "_output"))
	server := "release-stage/server/" + strings.ReplaceAll(platform, "/", "-") + "/kubernetes"
	version, err := readLine(filepath.Join(root, "_output", server, "version"))
	if err != nil {
		return "", err
	}
	client, err := gce.NewStorage(ctx)
	if err != nil {
		return "", err
	}
	dir := strings.TrimRight(stage, "/") + "/kubernetes"
	build := dir + "/" + version
	for pattern, into := range map[string]string{"release-tars/*.tar.gz": build, server + "/server/bin/*": build + "/bin/" + platform} {
		files, err := fs.Glob(output, pattern)
		if len(files) == 0 {
			return "", errors.Join(fmt.Errorf("the build made nothing like _output/%s", pattern), err)
		}
		for _, file := range files {
			if err := upload(ctx, client, filepath.Join(root, "_output", file), into+"/"+path.Base(file)); err != nil {
				return "", err
			}
		}
	}
	// The marker goes last, so that it never names half a build.
	return build, client.Upload(ctx, dir+"/latest.txt", strings.NewReader(version+"\n"))
}

func upload(ctx context.Context, client *gce.Storage, source, url string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return fmt.Errorf("reading %s: %w", source, err)
	}
	if err := client.Upload(ctx, url, file); err != nil {
		return err
	}
	return client.Upload(ctx, url+".sha256", strings.NewReader(fmt.Sprintf("%x\n", hash.Sum(nil))))
}

// copyTestBinaries puts this machine's kubectl, e2e.test and ginkgo of a build in dir. It returns those that the build lacks.
func copyTestBinaries(root, dir string) (missing []string, err error) {
	for _, name := range []string{"kubectl", "e2e.test", "ginkgo"} {
		err := safefile.Link(filepath.Join(root, "_output", "dockerized", "bin", runtime.GOOS, runtime.GOARCH, name), filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, name)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}
