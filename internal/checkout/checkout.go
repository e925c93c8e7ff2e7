// Package checkout builds kops and Kubernetes from source, with their own make targets.
package checkout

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

	"github.com/kubetest2kops/kubetest2-kops/internal/gcs"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// KopsMake is the command that builds kops and uploads it to stage, a gs:// URL.
func KopsMake(root, stage string) proc.Command {
	return proc.Command{Path: "make", Args: []string{"gcs-publish-ci"}, Dir: root, Env: []string{"GCS_LOCATION=" + strings.TrimRight(stage, "/") + "/"}}
}

// KubernetesMake is the command that builds Kubernetes' release for a platform, such as linux/amd64.
func KubernetesMake(root, platform string) proc.Command {
	return proc.Command{Path: "make", Args: []string{"quick-release", "KUBE_BUILD_PLATFORMS=" + platform}, Dir: root}
}

// Run runs a build with its output in the job's log.
func Run(ctx context.Context, command proc.Command) error {
	command.Stdout, command.Stderr = step.Output(ctx)
	return command.Run(ctx)
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	line := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && line == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", fmt.Errorf("reading what the build made: %w", err)
	}
	return line, nil
}

// KopsBinary is where a build leaves this machine's kops.
func KopsBinary(root string) string {
	return filepath.Join(root, ".build", "dist", runtime.GOOS, runtime.GOARCH, "kops")
}

// KopsBaseURL returns where a build was staged, and writes that where kops' scenario scripts look for it.
func KopsBaseURL(root string) (string, error) {
	url, err := readLine(filepath.Join(root, ".build", "upload", "latest-ci.txt"))
	if err != nil {
		return "", err
	}
	return url, safefile.Write(filepath.Join(root, ".kubetest2", "kops-base-url"), []byte(url), 0o644)
}

// StageKubernetes uploads a build in the layout of Kubernetes' releases, which
// has no make target for that, and returns the gs:// URL of the build.
func StageKubernetes(ctx context.Context, root, platform, stage string) (string, error) {
	output := os.DirFS(filepath.Join(root, "_output"))
	server := "release-stage/server/" + strings.ReplaceAll(platform, "/", "-") + "/kubernetes"
	version, err := readLine(filepath.Join(root, "_output", server, "version"))
	if err != nil {
		return "", err
	}
	client, err := gcs.New(ctx)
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

func upload(ctx context.Context, client *gcs.Client, source, url string) error {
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

// CopyTestBinaries puts this machine's kubectl, e2e.test and ginkgo of a build in dir. It returns those that the build lacks.
func CopyTestBinaries(root, dir string) (missing []string, err error) {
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
