package tools

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

const (
	testPackage   = "kubernetes-test.tar.gz"
	clientPackage = "kubernetes-client.tar.gz"
	ginkgoCommand = "github.com/onsi/ginkgo/v2/ginkgo"
	strip         = "-ldflags=-s -w"
)

//go:embed suite/suite_test.go
var suiteSource []byte

func suiteDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte(ginkgoVersion), suiteSource...)))[:12]
}

// condaCreate creates an environment in dir with packages from conda-forge.
func condaCreate(ctx context.Context, dir string, packages ...string) error {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path := environ.Env(os.Environ()).LookPath(name); path != "" {
			args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
			return proc.Command{Path: path, Args: append(args, packages...)}.Run(ctx)
		}
	}
	return errors.New("none of micromamba, mamba and conda is on PATH: install one of them")
}

func installConda(ctx context.Context, dir string) error {
	return installKubernetes(ctx, dir, KubernetesVersion, "moto="+motoVersion, "flask", "flask-cors")
}

// installKubernetes creates an environment with Kubernetes' servers, kubectl and any other packages.
func installKubernetes(ctx context.Context, dir, version string, others ...string) error {
	err := condaCreate(ctx, dir, append([]string{"kubernetes-server=" + version, "kubernetes-client=" + version}, others...)...)
	if err != nil {
		return err
	}
	kubectl := filepath.Join(dir, "bin", "kubectl")
	return errors.Join(writeChecksum(kubectl), pack(filepath.Join(dir, clientPackage), "kubernetes/client/bin", kubectl))
}

func goCommand(dir string, args ...string) proc.Command {
	// The Makefile builds without cgo too, so the two share compiled packages.
	return proc.Command{Path: "go", Args: args, Dir: dir, Env: environ.Env{"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=mod -buildvcs=false", "GOBIN=" + dir, "GOOS=", "GOARCH="}}
}

// inModule runs go commands in a new module in dir. Go verifies their downloads against the checksum database.
func inModule(ctx context.Context, dir string, commands ...[]string) error {
	if err := safefile.Write(filepath.Join(dir, "go.mod"), []byte("module sandbox.example/tool\n\ngo 1.26.0\n"), 0o644); err != nil {
		return err
	}
	for _, args := range commands {
		if err := goCommand(dir, args...).Run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// goTool builds a program that "go install" refuses because its module has replace directives.
func goTool(program, version string) func(context.Context, string) error {
	return func(ctx context.Context, dir string) error {
		return inModule(ctx, dir, []string{"get", program + "@" + version}, []string{"build", strip, "-o", filepath.Base(dir), program})
	}
}

func installSuite(ctx context.Context, dir string) error {
	if err := safefile.Write(filepath.Join(dir, "suite_test.go"), suiteSource, 0o644); err != nil {
		return err
	}
	return buildTests(ctx, dir, ".", []string{"get", "github.com/onsi/ginkgo/v2@v" + ginkgoVersion})
}

var stagingModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) => \./staging/`)

func installConformance(ctx context.Context, dir string) error {
	require, err := requireKubernetes(ctx, dir)
	if err != nil {
		return err
	}
	return buildTests(ctx, dir, "k8s.io/kubernetes/test/e2e", require)
}

// requireKubernetes returns the go command that makes a new module in dir depend on Kubernetes. That module points at
// its own staging directories, so each is replaced by its published release.
func requireKubernetes(ctx context.Context, dir string) ([]string, error) {
	const kubernetes = "k8s.io/kubernetes@v" + KubernetesVersion
	if err := inModule(ctx, dir); err != nil {
		return nil, err
	}
	out, err := goCommand(dir, "mod", "download", "-json", kubernetes).Output(ctx)
	if err != nil {
		return nil, err
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal(out, &module); err != nil {
		return nil, fmt.Errorf("reading go's answer: %w", err)
	}
	goMod, err := os.ReadFile(module.GoMod)
	if err != nil {
		return nil, err
	}
	edit := []string{"mod", "edit", "-require=" + kubernetes}
	for _, m := range stagingModule.FindAllSubmatch(goMod, -1) {
		edit = append(edit, fmt.Sprintf("-replace=%s=%[1]s@v0%s", m[1], strings.TrimPrefix(KubernetesVersion, "1")))
	}
	return edit, nil
}

func buildTests(ctx context.Context, dir, testsPackage string, require []string) error {
	err := inModule(ctx, dir, require,
		[]string{"build", strip, "-o", "ginkgo", ginkgoCommand},
		[]string{"test", "-c", "-vet=off", "-tags=sandboxsuite", strip, "-o", "e2e.test", testsPackage})
	if err != nil {
		return err
	}
	return pack(filepath.Join(dir, testPackage), "kubernetes/test/bin", filepath.Join(dir, "ginkgo"), filepath.Join(dir, "e2e.test"))
}
