// Package tools fetches and builds the pinned programs that the sandbox runs.
package tools

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// The pinned versions. moto's is tied to the mends in package moto.
const (
	KopsVersion       = "1.36.2"
	KubernetesVersion = "1.34.3"
	etcdVersion       = "3.6.17"
	motoVersion       = "5.1.22"
	ginkgoVersion     = "2.21.0" // The one that this Kubernetes uses.
)

// A Box is the directory that holds the tools.
type Box struct {
	Dir string
	// Conformance puts Kubernetes' own e2e.test in the test package, in place of the small suite.
	Conformance bool
	// Terraform adds Terraform and its AWS provider.
	Terraform bool
	// Development adds what only the project's own tests and checks use.
	Development bool
}

// Default is the box in the user's cache directory, or the one that KOPS_SANDBOX_TOOLS names.
func Default(env environ.Env) Box {
	if dir := env.Get("KOPS_SANDBOX_TOOLS"); dir != "" {
		return Box{Dir: env.Path(dir)}
	}
	return Box{Dir: filepath.Join(env.CacheDir(), "sandbox")}
}

// A tool is a directory in the box. Its name holds its version, so that a new pin installs afresh.
type tool struct {
	name    string
	cost    string
	install func(ctx context.Context, dir string) error
}

var (
	conda = tool{"kubernetes-" + KubernetesVersion + "-moto-" + motoVersion, "about a minute", installConda}
	kops  = tool{"kops-" + KopsVersion, "about 6 minutes on 2 cores", installKops}
	etcd  = tool{"etcd-v" + etcdVersion, "about a minute", goTool("go.etcd.io/etcd/server/v3", "v"+etcdVersion)}
)

func (b Box) tests() tool {
	if b.Conformance {
		return tool{"e2e-" + KubernetesVersion, "about 10 minutes on 2 cores", installConformance}
	}
	return tool{"suite-" + suiteDigest(), "under a minute", installSuite}
}

// Conda is the path of python, kubectl or a Kubernetes server.
func (b Box) Conda(program string) string { return filepath.Join(b.Dir, conda.name, "bin", program) }

// Kops is the path of kops.
func (b Box) Kops() string { return filepath.Join(b.Dir, kops.name, "kops") }

// Etcd is the path of etcd.
func (b Box) Etcd() string { return filepath.Join(b.Dir, etcd.name, etcd.name) }

// TestPackage is the path of a tarball laid out like Kubernetes' test package.
func (b Box) TestPackage() string { return filepath.Join(b.Dir, b.tests().name, testPackage) }

// ClientPackage is the path of a tarball laid out like Kubernetes' client package.
func (b Box) ClientPackage() string { return filepath.Join(b.Dir, conda.name, clientPackage) }

func (b Box) stamp(t tool) string { return filepath.Join(b.Dir, t.name, ".installed") }

func (b Box) has(t tool) bool {
	_, err := os.Stat(b.stamp(t))
	return err == nil
}

// wanted returns the tools that are downloaded, and those that are compiled.
func (b Box) wanted() (fetched, built []tool) {
	fetched, built = []tool{conda}, []tool{kops, etcd, b.tests()}
	if b.Terraform {
		fetched = append(fetched, terraform)
	}
	if b.Development {
		fetched, built = append(fetched, linter), append(built, fakeGCS, boskos)
	}
	return fetched, built
}

// Complete reports whether every tool is installed.
func (b Box) Complete() bool {
	fetched, built := b.wanted()
	return !slices.ContainsFunc(slices.Concat(fetched, built), func(t tool) bool { return !b.has(t) })
}

// Install gets what is missing, and tells progress about it. Processes may share a box.
func (b Box) Install(ctx context.Context, progress io.Writer) error {
	if b.Complete() {
		return nil
	}
	if err := os.MkdirAll(b.Dir, 0o755); err != nil {
		return fmt.Errorf("making the tool directory (set KOPS_SANDBOX_TOOLS to use another): %w", err)
	}
	lock := flock.New(filepath.Join(b.Dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return fmt.Errorf("locking %s: %w", b.Dir, err)
	}
	defer lock.Close()

	fmt.Fprintf(progress, "sandbox: installing tools into %s (once)\n", b.Dir)
	group, ctx := errgroup.WithContext(ctx)
	fetched, built := b.wanted()
	// One build at a time: each uses every core, and later ones reuse compiled packages.
	for _, queue := range [][]tool{fetched, built} {
		group.Go(func() error {
			for _, t := range queue {
				if err := b.install(ctx, t, progress); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (b Box) install(ctx context.Context, t tool, progress io.Writer) error {
	if b.has(t) {
		return nil
	}
	start := time.Now()
	fmt.Fprintf(progress, "sandbox: %s: installing, %s\n", t.name, t.cost)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for poll.Sleep(ctx, 30*time.Second) == nil {
			fmt.Fprintf(progress, "sandbox: %s: %s so far\n", t.name, time.Since(start).Round(time.Second))
		}
	}()
	dir := filepath.Join(b.Dir, t.name)
	if err := os.RemoveAll(dir); err != nil {
		return fmt.Errorf("removing a half-installed tool: %w", err)
	}
	if err := t.install(ctx, dir); err != nil {
		return fmt.Errorf("installing %s: %w", t.name, err)
	}
	fmt.Fprintf(progress, "sandbox: %s: installed in %s\n", t.name, time.Since(start).Round(time.Second))
	return os.WriteFile(b.stamp(t), nil, 0o644)
}
