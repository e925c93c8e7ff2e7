// Package tools fetches and builds the pinned programs that the sandbox runs.
// The versions are in Go code and the modules are generated, so an installed kops-sandbox needs no checkout.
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

// The pinned versions. moto's is tied to the patches in package moto.
const (
	KopsVersion       = "1.36.2"
	KubernetesVersion = "1.34.3"
	etcdVersion       = "3.6.17"
	motoVersion       = "5.1.22"
	ginkgoVersion     = "2.21.0" // The one that this Kubernetes uses.
)

// A Cache is the directory that holds the tools.
type Cache struct {
	Dir string
	// Conformance puts Kubernetes' own e2e.test in the test package, in place of the small suite.
	Conformance bool
	// Terraform adds Terraform and its AWS provider.
	Terraform bool
	// Google adds fake-gcs-server and Boskos.
	Google bool
	// DNS adds external-dns and dns-controller.
	DNS bool
	// OlderKubernetes adds the servers and kubectl of OlderKubernetesVersion.
	OlderKubernetes bool
	// RealNodes adds the programs of the images that real nodes run.
	RealNodes bool
	// Development adds what only the project's own tests and checks use.
	Development bool
}

// Default is the cache in the user's cache directory, or the one that KOPS_SANDBOX_TOOLS names.
func Default(env environ.Env) Cache {
	if dir := env.Get("KOPS_SANDBOX_TOOLS"); dir != "" {
		return Cache{Dir: env.Path(dir)}
	}
	return Cache{Dir: filepath.Join(env.CacheDir(), "sandbox")}
}

// A tool is a directory in the cache. Its name includes its version, so that changing the pin causes a new install.
type tool struct {
	name    string
	cost    string
	install func(ctx context.Context, dir string) error
}

var (
	conda = tool{"kubernetes-" + KubernetesVersion + "-moto-" + motoVersion, "about a minute", installConda}
	kops  = tool{"kops-" + KopsVersion, "about 6 minutes on 2 cores", buildKops}
	etcd  = tool{"etcd-v" + etcdVersion, "about a minute", goTool("go.etcd.io/etcd/server/v3", "v"+etcdVersion)}
)

func (c Cache) tests() tool {
	if c.Conformance {
		return tool{"e2e-" + KubernetesVersion, "about 10 minutes on 2 cores", installConformance}
	}
	return tool{"suite-" + suiteDigest(), "under a minute", installSuite}
}

// Conda is the path of python, or of a program of KubernetesVersion.
func (c Cache) Conda(program string) string { return filepath.Join(c.Dir, conda.name, "bin", program) }

// Kops is the path of kops.
func (c Cache) Kops() string { return filepath.Join(c.Dir, kops.name, "kops") }

// Etcd is the path of etcd.
func (c Cache) Etcd() string { return filepath.Join(c.Dir, etcd.name, etcd.name) }

// TestPackage is the path of a tarball laid out like Kubernetes' test package.
func (c Cache) TestPackage() string { return filepath.Join(c.Dir, c.tests().name, testPackage) }

func (c Cache) info(t tool) string { return filepath.Join(c.Dir, t.name, ".installed") }

func (c Cache) has(t tool) bool {
	_, err := os.Stat(c.info(t))
	return err == nil
}

// wanted returns the tools that are downloaded, and those that are compiled, kops first.
func (c Cache) wanted() (fetched, built []tool) {
	fetched, built = []tool{conda}, []tool{kops, etcd, c.tests()}
	if c.Terraform {
		fetched = append(fetched, terraform)
	}
	if c.OlderKubernetes {
		fetched = append(fetched, olderKubernetes)
	}
	if c.Google || c.Development {
		built = append(built, fakeGCS, boskos)
	}
	if c.RealNodes {
		fetched = append(fetched, coreDNS)
		built = append(built, testImages)
	}
	if c.DNS || c.Development {
		built = append(built, dnsController, externalDNS)
	}
	if c.Development {
		fetched = append(fetched, linters)
	}
	return fetched, built
}

// Complete reports whether every tool is installed.
func (c Cache) Complete() bool {
	fetched, built := c.wanted()
	return !slices.ContainsFunc(slices.Concat(fetched, built), func(t tool) bool { return !c.has(t) })
}

// Install installs the missing tools and reports to progress. Several processes may share a cache.
func (c Cache) Install(ctx context.Context, progress io.Writer) error {
	if c.Complete() {
		return nil
	}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return fmt.Errorf("making the tool directory (set KOPS_SANDBOX_TOOLS to use another): %w", err)
	}
	lock := flock.New(filepath.Join(c.Dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return fmt.Errorf("locking %s: %w", c.Dir, err)
	}
	defer lock.Close()

	fmt.Fprintf(progress, "sandbox: installing tools into %s (once)\n", c.Dir)
	group, ctx := errgroup.WithContext(ctx)
	fetched, built := c.wanted()
	// The project's own tests contact no release host.
	if !c.Development {
		built[0] = publishedKops(KopsVersion, kops, progress)
	}
	// One build at a time: each uses every core, and later ones reuse compiled packages.
	for _, queue := range [][]tool{fetched, built} {
		group.Go(func() error {
			for _, t := range queue {
				if err := c.install(ctx, t, progress); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (c Cache) install(ctx context.Context, t tool, progress io.Writer) error {
	if c.has(t) {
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
	dir := filepath.Join(c.Dir, t.name)
	if err := os.RemoveAll(dir); err != nil {
		return fmt.Errorf("removing a half-installed tool: %w", err)
	}
	if err := t.install(ctx, dir); err != nil {
		return fmt.Errorf("installing %s: %w", t.name, err)
	}
	fmt.Fprintf(progress, "sandbox: %s: installed in %s\n", t.name, time.Since(start).Round(time.Second))
	return os.WriteFile(c.info(t), nil, 0o644)
}
